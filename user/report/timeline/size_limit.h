// Keeps a timeline within a size by leaving out its shortest calls. It takes two passes over the
// steps: call `size_limit_weigh` for each in the first, then `size_limit_settle`, then
// `size_limit_admits` for each in the second. A step's weight is the room that it takes. To begin,
// set `max_weight` and leave the rest zero.
#pragma once

#include "query/walk.h"

enum {
    SIZE_LIMIT_RANKS = 64 * 64
};

struct size_limit {
    uint64_t max_weight;
    uint64_t weights[SIZE_LIMIT_RANKS]; // by rank, which grows with duration
    uint64_t reserved;                  // spent on failures and marks, which are kept however short
    size_t cut_rank;                    // all above it are kept, and some at it
    uint64_t spare;                     // the weight still free for steps at `cut_rank`
    uint64_t calls_left_out, lines_left_out, samples_left_out, longest_left_out;
};

// For a selected exit or line.
void size_limit_weigh(struct size_limit *size_limit, const struct walk_step *step, uint64_t weight);
// `overhead` is the weight of what is always written.
void size_limit_settle(struct size_limit *size_limit, uint64_t overhead);
bool size_limit_admits(struct size_limit *size_limit, const struct walk_step *step,
                       uint64_t weight);

// Appends a line that says what was left out and how to get it, if anything was.
void size_limit_describe(struct buf *out, const struct size_limit *size_limit);
