// Writes JSON straight into a buffer.
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/vec.h"

enum json_loss {
    JSON_CUT = 1,      // the text was longer than the limit
    JSON_NOT_UTF8 = 2, // some bytes were written as \xNN text
};

// How many bytes at the start are printable ASCII that needs no escape.
size_t json_plain_length(struct slice text);
// The inside of a JSON string, without quotes, of at most `max_characters` characters of the text.
// Control characters, U+0085, U+2028 and U+2029 are escaped. Returns `enum json_loss` bits.
unsigned json_add_escaped(struct buf *out, struct slice text, size_t max_characters);

void json_add_slice(struct buf *out, struct slice text);
// NULL gives `null`.
void json_add_string(struct buf *out, const char *text);
void json_add_strings(struct buf *out, struct strings strings);
// Nanoseconds as seconds with nine decimals.
void json_add_seconds(struct buf *out, uint64_t nanoseconds);

// A comma, unless the buffer is empty or ends where a first item goes.
void json_add_comma(struct buf *out);
// `"key":`, after a comma if one is needed. The key is written as it is.
void json_add_key(struct buf *out, const char *key);

void json_put_string(struct buf *out, const char *key, const char *text);
void json_put_u64(struct buf *out, const char *key, uint64_t number);
void json_put_i64(struct buf *out, const char *key, int64_t number);
void json_put_bool(struct buf *out, const char *key, bool value);
// A time on the wall clock, as `clock_add_utc` writes it.
void json_put_time(struct buf *out, const char *key, uint64_t wall);
