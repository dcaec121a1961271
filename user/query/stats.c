#include "query/stats.h"

#include "base/order.h"
#include "base/units.h"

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
        item->total += call->unnested;
        item->self += call->self;
    }
}

static uint64_t weight_of(const struct function_stats *item, enum stats_order order) {
    return order == BY_COUNT ? item->count : order == BY_TOTAL ? item->total : item->self;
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

void stats_describe_cost(struct buf *out, const struct stats *stats,
                         const struct run_facts *facts) {
    uint64_t cost = 0, calls = 0;
    VEC_FOREACH (item, &stats->functions) {
        if (item->function && item->function->cost) {
            cost += item->function->cost * (item->count + item->in_flight);
            calls += item->count + item->in_flight;
        }
    }
    // The run's own figure also counts the traps that recorded nothing.
    struct quantity total = format_duration(facts->overhead ?: cost);
    if (calls)
        buf_printf(out, "Durations include the probes' cost: about %s a call, %s in all.",
                   format_duration(cost / calls).text, total.text);
    else if (facts->overhead)
        buf_printf(out, "The probes cost %s in all.", total.text);
    else
        buf_add_text(out, "Durations include the probes' cost, which this record does not state.");
}
