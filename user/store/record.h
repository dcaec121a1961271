// One line of a record file, as docs/format.md describes it.
#pragma once

#include "store/scan.h"

enum {
    RECORD_VERSION = 1
};

enum record_kind {
    RECORD_UNKNOWN, // an object with no `p`, or one that this version doesn't know
    RECORD_IN,
    RECORD_OUT,
    RECORD_OPEN,
    RECORD_MARK,
    RECORD_META,
    RECORD_FN,
    RECORD_PROC,
    RECORD_STACK,
    RECORD_HANG,
    RECORD_LOST,
    RECORD_GAP,
    RECORD_MUTED,
    RECORD_PAUSED,
    RECORD_RESUMED,
    RECORD_ROTATED,
    RECORD_EXEC,
    RECORD_END,
};

// The keys that most lines have are taken apart; `scan_member(record->line, key)` gives any other.
// Slices are JSON values (store/scan.h), and a number that is absent is 0 unless it says otherwise.
struct record {
    enum record_kind kind;
    bool fail, has_duration, has_parent;
    int cpu; // -1 if unknown
    uint32_t alt;
    uint64_t time;       // `t`, in nanoseconds since 1970
    uint64_t duration;   // `d`, in nanoseconds
    uint64_t id, parent; // the number; of a string, its hash
    uint64_t goroutine;
    struct slice line;
    struct slice id_json, fn, thread, args, kwargs, tag, result, raised, why, literal;
};
