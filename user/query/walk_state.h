// What walk.c and walk_calls.c have in common.
#pragma once

#include "query/futures.h"
#include "query/profile/call_set.h"
#include "query/profile/stack_table.h"
#include "query/run_index.h"
#include "query/run_summary.h"
#include "query/walk.h"
#include "store/reader.h"

// It starts with its `struct traced_call`.
struct frame;

struct walk {
    struct reader *reader;
    struct filter *filter; // NULL if it would select everything
    struct run_index run_index;
    struct run_summary summary;
    struct futures futures;
    bool shows_polls;
    VEC(uint32_t) open_counts; // by the function's index
    // A bit, by serial, for each call that was not selected; unless the walk may rewind, only for
    // those with marks.
    VEC(uint8_t) rejected;
    struct stack_table stacks;
    struct call_set selected_calls; // after a rewind, and only if samples need it
    struct sample sample;           // of the latest step
    enum time_source time_source;
    struct map open;      // frames, by id
    struct map muted;     // frames that were muted while open, until their callees end; by serial
    struct frame *due;    // such a frame, whose last callee ended in the latest step
    struct map innermost; // by thread index; only for lines that never name a parent
    struct frame *spare;
    struct walk_step step;
    struct frame *exited;         // in the latest step
    const struct record *held;    // read, and still to be taken
    VEC(struct frame *) leftover; // what was open at the end of a run, oldest first
    uint64_t serial;
    uint64_t run_start, run_end;
    uint64_t present;   // when the end of a run that is still recording was reached
    bool lines_missing; // in this part, or just before it
    bool has_lines, run_closed, finished, may_rewind, rewound;
    bool samples_follow_calls; // some did in the first pass
};

static inline void walk_note_time(struct walk *walk, uint64_t time) {
    run_index_add_time(&walk->run_index, time);
    if (!walk->run_start)
        walk->run_start = time;
    if (time > walk->run_end)
        walk->run_end = time;
}

static inline bool walk_joins_futures(const struct walk *walk) {
    return walk->run_index.has_async && !walk->shows_polls;
}

// These two give NULL if the record makes no step.
const struct walk_step *walk_calls_take_entry(struct walk *walk, const struct record *record);
const struct walk_step *walk_calls_take_exit(struct walk *walk, const struct record *record);
// The next exit that has no line of its own, or NULL. Ask before each record is read.
const struct walk_step *walk_calls_next_due(struct walk *walk);
// For a mark that passes the filters on lines, but not by itself those on calls.
void walk_calls_tie_mark(struct walk *walk, struct walk_step *step);
// Some lines are missing, and the exits of the open calls may be among them.
void walk_calls_doubt_exits(struct walk *walk);
// The exits of the open calls become due.
void walk_calls_end_run(struct walk *walk);
// Forgets every call. The walk can then start again.
void walk_calls_deinit(struct walk *walk);
