// Turns a run's bytes into records, a batch at a time. It repairs or counts irregular lines, so
// that later stages see only well-formed records.
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "format/record.h"
#include "store/parts.h"

// It owns all that its records point at. All zeros is an empty one.
struct batch {
    VEC(struct record) records;
    uint64_t malformed; // lines, in this batch and those before it
    bool last;
    struct error *error; // why it is the last, or NULL
    struct buf text;
    struct arena repaired;
};

void batch_deinit(struct batch *batch);

// One pass over the parts. All zeros but for `parts` is its start.
struct batcher {
    struct parts *parts;
    struct record_parser parser;
    struct buf rest; // read, and not yet parsed
    size_t joined;   // how much of that is known to be one indented object
    uint64_t line;   // in the open part
    uint64_t malformed, foreign;
    const char *format_hint; // what input that is no trace looks like, or NULL
    bool rotated, is_trace;
};

void batcher_deinit(struct batcher *batcher);
// Replaces what the batch holds with the next records, of which there may be none.
void batcher_fill(struct batcher *batcher, struct batch *batch);
