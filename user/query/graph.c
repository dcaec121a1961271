#include "query/graph.h"

#include "base/order.h"

void graph_deinit(struct graph *graph) {
    VEC_FOREACH (edge, &graph->edges)
        free(*edge);
    vec_deinit(&graph->edges);
    map_deinit(&graph->by_ends);
}

static uint64_t rank_of(const struct traced_function *caller) {
    return caller ? caller->index + 1 : 0;
}

static const struct traced_function *caller_of(const struct traced_call *call) {
    return call->parent ? call->parent->function : NULL;
}

// Returns the call's duration, less what calls beneath it have already added to the same edge. A
// call's `user` holds that time, not a pointer.
static uint64_t take_unnested_time(const struct traced_call *call) {
    uint64_t nested = (uintptr_t)call->user;
    uint64_t own = call->selected ? call->duration - MIN(nested, call->duration) : 0;
    struct traced_call *outer = call->recursion;
    while (outer && caller_of(outer) != caller_of(call))
        outer = outer->recursion;
    if (outer)
        outer->user = (void *)((uintptr_t)outer->user + nested + own);
    return own;
}

void graph_add(struct graph *graph, const struct traced_call *call) {
    uint64_t time = take_unnested_time(call);
    if (!call->selected)
        return;
    const struct traced_function *caller = caller_of(call);
    uint64_t ends = rank_of(caller) << 32 | call->function->index;
    struct graph_edge *edge = map_get(&graph->by_ends, ends);
    if (!edge) {
        edge = NEW(struct graph_edge);
        edge->caller = caller;
        edge->callee = call->function;
        map_put(&graph->by_ends, ends, edge);
        VEC_PUSH(&graph->edges, edge);
    }
    edge->count++;
    edge->failed += call->failed;
    edge->in_flight += call->outcome == OUTCOME_IN_FLIGHT;
    edge->total += time;
}

static int compare_edges(const void *left, const void *right) {
    const struct graph_edge *a = *(struct graph_edge *const *)left;
    const struct graph_edge *b = *(struct graph_edge *const *)right;
    return COMPARE(rank_of(a->caller), rank_of(b->caller))
               ?: COMPARE(b->total, a->total)
                      ?: COMPARE(a->callee->index, b->callee->index);
}

void graph_sort(struct graph *graph) {
    VEC_SORT(&graph->edges, compare_edges);
}
