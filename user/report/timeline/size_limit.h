// Keeps a timeline within a size by leaving out its shortest calls. Weigh every step in one pass,
// settle, then ask about the same steps in a second. All zeros but `limit` is a new one.
#pragma once

#include "query/walk.h"

enum {
    BUDGET_RANKS = 64 * 64
};

struct budget {
    uint64_t limit;
    uint64_t weights[BUDGET_RANKS]; // by rank, which grows with duration
    uint64_t reserved;              // spent on failures and marks, which are kept however short
    size_t cut_rank;                // all above it are kept, and some at it
    uint64_t spare;                 // for those
    uint64_t calls_left_out, lines_left_out, longest_left_out;
};

// For a selected exit or line.
void budget_weigh(struct budget *budget, const struct step *step, uint64_t weight);
// `overhead` is the weight of what is always written.
void budget_settle(struct budget *budget, uint64_t overhead);
bool budget_admits(struct budget *budget, const struct step *step, uint64_t weight);

// Appends a line that says what was left out and how to get it, if anything was.
void budget_describe(struct buf *out, const struct budget *budget);
