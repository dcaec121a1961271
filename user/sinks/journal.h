// Writes what happens as lines of the record. Times given here are on the monotonic clock.
#pragma once

#include "calls/pairing.h"
#include "follow/functions.h"
#include "sinks/failures.h"
#include "sinks/live.h"
#include "store/writer.h"

// What a line that stays true is about, so that it can be withdrawn.
enum standing {
    STANDING_PROCESS,
    STANDING_THREAD,
    STANDING_MUTED,
    STANDING_PAUSED,
};

struct journal {
    struct writer *writer;
    struct decoder *decoder;
    struct failures *failures;
    struct pairing *pairing;
    struct function_table *functions;
    struct live *live; // or NULL
    struct buf *out;
    // One offset serves the whole run, so a step of the wall clock can't reorder it.
    uint64_t wall_offset;
    uint64_t losses_written; // the events that `lost` lines have counted
    size_t line_start;
    struct map standing;
};

struct journal_options {
    struct writer_options writer;
    struct failure_options failures;
    uint64_t max_value;
    struct function_table *functions;
    struct live *live;
};

// The journal may not move afterwards.
MUST_USE struct error *journal_init(struct run *run, const struct journal_options *options,
                                    struct journal *journal);
void journal_deinit(struct journal *journal);

// Begins a line, to which the caller adds keys.
struct buf *journal_begin(struct journal *journal, const char *kind, uint64_t time);
void journal_end(struct journal *journal);
// Ends a line that each later part repeats, until it is withdrawn or replaced.
void journal_end_standing(struct journal *journal, enum standing kind, uint32_t id);
void journal_withdraw(struct journal *journal, enum standing kind, uint32_t id);
// Whether the standing line holds this text.
bool journal_stands_with(const struct journal *journal, enum standing kind, uint32_t id,
                         const char *text);

// With a `tid` of 0, the thread is unknown.
void journal_add_loss(struct journal *journal, uint32_t pid, uint32_t tid, uint64_t count,
                      uint64_t time);
// Appends a call as people read it: open_db(path="a.db")
void journal_describe_call(struct journal *journal, const struct call *call, struct buf *out);
