// Reads JSON where it lies, with no allocation and with exact 64-bit numbers. A value is a slice of
// valid JSON text with no space around it; an empty slice is an absent value, which every call
// takes.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum {
    JSON_SCAN_MAX_DEPTH = 200
};

enum json_scan_type {
    JSON_SCAN_ABSENT,
    JSON_SCAN_NULL,
    JSON_SCAN_BOOL,
    JSON_SCAN_NUMBER,
    JSON_SCAN_STRING,
    JSON_SCAN_ARRAY,
    JSON_SCAN_OBJECT,
};

// Checks that any text is one JSON value in UTF-8, nested no deeper than JSON_SCAN_MAX_DEPTH.
// Gives that value, or an absent one.
struct slice json_scan_check(struct slice text);

enum json_scan_type json_scan_type(struct slice value);

// Steps through an array or object; anything else has no items:
//     for (struct json_scan_items item = json_scan_items(array); json_scan_next(&item);)
//     use(item.value);
struct json_scan_items {
    struct slice key; // a JSON string; absent in an array
    struct slice value;
    const char *at, *end;
};

struct json_scan_items json_scan_items(struct slice container);
bool json_scan_next(struct json_scan_items *items);
struct slice json_scan_member(struct slice object, const char *key);

// False, leaving the result alone, unless the value is a number that fits.
bool json_scan_u64(struct slice value, uint64_t *number);
bool json_scan_i64(struct slice value, int64_t *number);
// Seconds, in any notation, as nanoseconds.
bool json_scan_seconds(struct slice value, uint64_t *nanoseconds);
// A string with an ISO 8601 time, as nanoseconds since 1970. No zone means UTC.
bool json_scan_time(struct slice value, uint64_t *wall);
// The same, without the quotes.
bool json_scan_time_text(struct slice text, uint64_t *wall);

// Whether two slices hold the same bytes.
static inline bool json_scan_same(struct slice a, struct slice b) {
    return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool json_scan_is_true(struct slice value) {
    return value.length && value.data[0] == 't';
}

// Whether the value is this string.
bool json_scan_equals(struct slice value, const char *text);
// Appends the text of a string, which may hold any character; or any other value, compact.
void json_scan_add_text(struct buf *out, struct slice value);
// Appends the value with no spaces, and its strings escaped as base/json.h does; `null` if absent.
void json_scan_add_compact(struct buf *out, struct slice value);
