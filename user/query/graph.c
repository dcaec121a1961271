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

void graph_add(struct graph *graph, const struct traced_call *call) {
    const struct traced_function *caller = call->parent ? call->parent->function : NULL;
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
    edge->total += call->duration;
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
