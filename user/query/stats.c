#include "query/stats.h"

#include "base/order.h"

void stats_deinit(struct stats *stats) {
    VEC_FOREACH (item, &stats->functions)
        durations_deinit(&item->durations);
    vec_deinit(&stats->functions);
}

void stats_add(struct stats *stats, const struct traced_call *call) {
    while (stats->functions.count <= call->function->index)
        VEC_PUSH(&stats->functions, (struct function_stats){0});
    struct function_stats *item = &stats->functions.items[call->function->index];
    item->function = call->function;
    if (call->outcome == OUTCOME_IN_FLIGHT) {
        item->in_flight++;
        return;
    }
    item->count++;
    item->result += call->outcome == OUTCOME_RESULT;
    item->raised += call->outcome == OUTCOME_RAISED;
    item->unknown += call->outcome == OUTCOME_UNKNOWN;
    item->failed += call->failed;
    if (call->has_duration) {
        durations_add(&item->durations, call->duration);
        item->self += call->self;
    }
}

static uint64_t weight_of(const struct function_stats *item, enum stats_order order) {
    return order == BY_COUNT ? item->count : order == BY_TOTAL ? item->durations.total : item->self;
}

static int compare_items(const void *left, const void *right, void *context) {
    const struct function_stats *a = left, *b = right;
    enum stats_order order = *(enum stats_order *)context;
    return COMPARE(weight_of(b, order), weight_of(a, order))
               ?: strcmp(a->function->label, b->function->label);
}

void stats_sort(struct stats *stats, enum stats_order order) {
    size_t used = 0;
    VEC_FOREACH (item, &stats->functions)
        if (item->function)
            stats->functions.items[used++] = *item;
    stats->functions.count = used;
    if (used)
        qsort_r(stats->functions.items, used, sizeof *stats->functions.items, compare_items,
                &order);
}
