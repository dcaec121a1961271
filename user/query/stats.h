// Totals by function. All zeros is empty.
#pragma once

#include "query/durations.h"
#include "query/model.h"

struct function_stats {
    const struct traced_function *function;
    uint64_t count;                           // completed calls: result + raised + unknown
    uint64_t result, raised, unknown, failed; // `failed` overlaps the others
    uint64_t in_flight;
    // Of the calls whose end was seen. `durations.total` counts a recursive call at each level, and
    // `total` only once.
    struct durations durations;
    uint64_t total, self;
};

struct stats {
    VEC(struct function_stats) functions; // by the function's index; `function` is NULL if unused
};

void stats_deinit(struct stats *stats);
// Call at the exit of each call that should count.
void stats_add(struct stats *stats, const struct traced_call *call);

enum stats_order {
    BY_COUNT,
    BY_TOTAL,
    BY_SELF,
};

// Drops the unused items and sorts the rest, highest first, then by label. Add nothing afterwards.
void stats_sort(struct stats *stats, enum stats_order order);

// A sentence on what the probes cost: for each of these calls, and for the whole run.
void stats_describe_cost(struct buf *out, const struct stats *stats, const struct run_facts *facts);
