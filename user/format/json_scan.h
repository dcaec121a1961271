// Reads JSON where it lies, with no allocation and with exact 64-bit numbers. A value is a slice of
// valid JSON text with no space around it; an empty slice is an absent value, which every call
// takes.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum {
    SCAN_MAX_DEPTH = 200
};

enum scan_type {
    SCAN_ABSENT,
    SCAN_NULL,
    SCAN_BOOL,
    SCAN_NUMBER,
    SCAN_STRING,
    SCAN_ARRAY,
    SCAN_OBJECT,
};

// Checks that any text is one JSON value in UTF-8, nested no deeper than SCAN_MAX_DEPTH.
// Gives that value, or an absent one.
struct slice scan_check(struct slice text);

enum scan_type scan_type(struct slice value);

// Steps through an array or object; anything else has no items:
//     for (struct scan_items item = scan_items(array); scan_next(&item);) use(item.value);
struct scan_items {
    struct slice key; // a JSON string; absent in an array
    struct slice value;
    const char *at, *end;
};

struct scan_items scan_items(struct slice container);
bool scan_next(struct scan_items *items);
struct slice scan_member(struct slice object, const char *key);

// False, leaving the result alone, unless the value is a number that fits.
bool scan_u64(struct slice value, uint64_t *number);
bool scan_i64(struct slice value, int64_t *number);
// Seconds, in any notation, as nanoseconds.
bool scan_seconds(struct slice value, uint64_t *nanoseconds);
// A string with an ISO 8601 time, as nanoseconds since 1970. No zone means UTC.
bool scan_time(struct slice value, uint64_t *wall);
// The same, without the quotes.
bool scan_time_text(struct slice text, uint64_t *wall);

// Whether two slices hold the same bytes.
static inline bool scan_same(struct slice a, struct slice b) {
    return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

// Whether the value is this string.
bool scan_equals(struct slice value, const char *text);
// Appends the text of a string, which may hold any character; or any other value, compact.
void scan_add_text(struct buf *out, struct slice value);
// Appends the value with no spaces, and its strings escaped as base/json.h does; `null` if absent.
void scan_add_compact(struct buf *out, struct slice value);
