// Who calls whom. All zeros is empty.
#pragma once

#include "base/map.h"
#include "query/model.h"

struct graph_edge {
    const struct traced_function *caller; // NULL for calls with no traced caller
    const struct traced_function *callee;
    uint64_t count, failed, in_flight; // `count` includes the other two
    uint64_t total;                    // nanoseconds, with calls in flight up to the run's end
};

struct graph {
    VEC(struct graph_edge *) edges;
    struct map by_ends;
};

void graph_deinit(struct graph *graph);
// Call at every exit. It counts the selected calls, and a recursion's time once. It uses `user`.
void graph_add(struct graph *graph, const struct traced_call *call);
// By the caller's index, with no caller first; then by time, highest first.
void graph_sort(struct graph *graph);
