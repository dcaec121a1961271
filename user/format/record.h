// One line of a record file, as docs/format.md describes it.
#pragma once

#include "format/json_scan.h"
#include "format/names.h"

// The keys that most lines have are taken apart; `json_scan_member(record->line, key)` gives any
// other. Slices are JSON values (format/json_scan.h), and a number that is absent is 0 unless it
// says otherwise.
struct record {
    enum record_kind kind;
    bool has_kind; // it has a `p`, known or not
    bool fail, done, has_duration, has_parent;
    int cpu; // -1 if unknown
    uint32_t alt;
    uint64_t time;       // `t`, in nanoseconds since 1970
    uint64_t duration;   // `d`, in nanoseconds
    uint64_t id, parent; // the number; of a string, its hash
    uint64_t goroutine, future;
    struct slice poll;
    uint64_t blocked, queued; // in nanoseconds
    struct slice stack;       // the id of a `frames` line
    struct slice line;
    struct slice id_json, fn, thread, args, kwargs, tag, result, raised, why, literal;
    struct slice outputs, error_number; // `o` and `errno`
    struct slice error;                 // `err`
};

// What one line leaves for the next. All zeros to begin with.
struct record_parser {
    char second[sizeof "\"2026-12-25T08:41:26." - 1]; // how the latest time began
    uint64_t second_time;
    bool too_deep; // a line failed for being nested deeper than JSON_SCAN_MAX_DEPTH
};

// Parses the line at `text`, which ends as format/json_syntax.h asks. Returns where the next line
// starts, or NULL if this one is not a JSON object.
const char *record_parse(struct record_parser *parser, const char *text, struct record *record);

// The line's member of that name, or 0 unless it is a whole number.
static inline uint64_t record_number(const struct record *record, const char *key) {
    uint64_t number = 0;
    json_scan_u64(json_scan_member(record->line, key), &number);
    return number;
}

// Whether it is a `proc` line with that `ev`.
static inline bool record_is_event(const struct record *record, const char *event) {
    return record->kind == RECORD_PROC &&
           json_scan_equals(json_scan_member(record->line, KEY_EV), event);
}
