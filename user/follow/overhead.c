#include "follow/overhead.h"

#include "base/order.h"
#include "base/units.h"

enum {
    WINDOW = 100 * MILLISECOND,
    FEWEST_CALLS = 50000,
};

void overhead_deinit(struct overhead *overhead) {
    map_deinit(&overhead->by_thread);
}

void overhead_change_thread(struct overhead *overhead, uint32_t tid) {
    if (overhead->last_cost) {
        uintptr_t before = (uintptr_t)map_get(&overhead->by_thread, overhead->last_tid);
        map_put(&overhead->by_thread, overhead->last_tid, (void *)(before + overhead->last_cost));
    }
    overhead->last_tid = tid;
    overhead->last_cost = 0;
}

static int costliest_first(const void *left, const void *right) {
    uint64_t a = ((const struct hot_function *)left)->state->recent_cost;
    uint64_t b = ((const struct hot_function *)right)->state->recent_cost;
    return COMPARE(b, a);
}

// The probes' share of the time of the thread that paid the most.
static double worst_share(struct overhead *overhead, uint64_t elapsed) {
    overhead_change_thread(overhead, 0);
    uintptr_t worst = 0;
    MAP_FOREACH (slot, &overhead->by_thread)
        if ((uintptr_t)slot->value > worst)
            worst = (uintptr_t)slot->value;
    return (double)worst / (double)elapsed;
}

static void pick(const struct overhead *overhead, struct function_table *functions,
                 uint64_t elapsed, double share, hot_list *hot) {
    double total = 0;
    VEC_FOREACH (state, &functions->states) {
        total += (double)state->recent_cost;
        if (state->recent_cost && !state->muted && !state->plan->named &&
            state->hits >= FEWEST_CALLS)
            VEC_PUSH(hot, (struct hot_function){state, (state->hits - state->earlier_hits) *
                                                           SECOND / elapsed});
    }
    VEC_SORT(hot, costliest_first);
    double avoidable = 0;
    VEC_FOREACH (function, hot)
        avoidable += share * (double)function->state->recent_cost / total;
    // Where the cost lies with functions that can't be muted, muting the rest would gain nothing.
    size_t count = 0;
    while (count < hot->count && share > overhead->limit && avoidable > overhead->limit / 10) {
        double cost = (double)hot->items[count++].state->recent_cost, gain = share * cost / total;
        total -= cost;
        share -= gain;
        avoidable -= gain;
    }
    hot->count = count;
}

void overhead_judge(struct overhead *overhead, struct function_table *functions, uint64_t now,
                    hot_list *hot) {
    uint64_t elapsed = now - overhead->window_start;
    if (elapsed < WINDOW)
        return;
    double share = worst_share(overhead, elapsed);
    if (overhead->limit > 0 && share > overhead->limit)
        pick(overhead, functions, elapsed, share, hot);
    VEC_FOREACH (state, &functions->states) {
        state->recent_cost = 0;
        state->earlier_hits = state->hits;
    }
    map_deinit(&overhead->by_thread);
    overhead->window_start = now;
}
