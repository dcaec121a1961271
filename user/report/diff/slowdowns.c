#include "report/diff/slowdowns.h"

#include "base/order.h"
#include "base/units.h"
#include "query/stats.h"

#define LEAST_RATIO 1.25

struct timings {
    struct text_map by_name;
    VEC(struct slowdown *) all;
    struct arena arena;
};

void slowdowns_deinit(struct slowdowns *slowdowns) {
    vec_deinit(&slowdowns->all);
}

static struct slowdown *timing_of(struct timings *timings, const char *name) {
    struct slowdown *timing = text_map_get(&timings->by_name, name, strlen(name));
    if (!timing) {
        timing = ARENA_NEW(&timings->arena, struct slowdown);
        timing->name = name;
        text_map_put(&timings->by_name, name, strlen(name), timing);
        VEC_PUSH(&timings->all, timing);
    }
    return timing;
}

// Of a record that has only some of its calls.
static void add_totals(struct timings *timings, const struct run_facts *facts, int side) {
    VEC_FOREACH (function, &facts->functions) {
        const struct function_stats *totals = (*function)->totals;
        if (!totals)
            continue;
        struct slowdown *timing = timing_of(timings, (*function)->name);
        timing->calls[side] += totals->durations.count;
        timing->total[side] += totals->durations.total;
        timing->self[side] += totals->self;
    }
}

static void add_run(struct timings *timings, const struct forest *forest, int side) {
    add_totals(timings, forest->facts, side);
    for (uint32_t number = 1; number < forest->nodes.count; number++) {
        const struct node *node = forest_node(forest, number);
        if (!node->shown || !node->has_duration || forest_function(forest, node)->totals)
            continue;
        struct slowdown *timing = timing_of(timings, forest_function(forest, node)->name);
        uint64_t total = forest_details(forest, node)->duration, self = total;
        for (uint32_t child = node->first_child; child; child = forest_node(forest, child)->next) {
            uint64_t duration = forest_details(forest, forest_node(forest, child))->duration;
            self -= MIN(duration, self);
        }
        timing->calls[side]++;
        timing->total[side] += total;
        timing->self[side] += self;
    }
}

// The time that B's calls would have taken at A's mean duration.
static double expected(const struct slowdown *timing, const uint64_t times[2]) {
    return (double)times[0] / (double)timing->calls[0] * (double)timing->calls[1];
}

static double gain(const struct slowdown *timing, const uint64_t times[2]) {
    return (double)times[1] - expected(timing, times);
}

static int compare_slowdowns(const void *left, const void *right) {
    const struct slowdown *a = left, *b = right;
    return COMPARE(gain(b, b->self), gain(a, a->self)) ?: strcmp(a->name, b->name);
}

void slowdowns_find(const struct forest *a, const struct forest *b, struct slowdowns *slowdowns) {
    struct timings timings = {0};
    add_run(&timings, a, 0);
    add_run(&timings, b, 1);
    VEC_FOREACH (item, &timings.all) {
        const struct slowdown *timing = *item;
        if (timing->calls[0] && timing->calls[1] && gain(timing, timing->total) >= MILLISECOND &&
            (double)timing->total[1] >= LEAST_RATIO * expected(timing, timing->total))
            VEC_PUSH(&slowdowns->all, *timing);
    }
    VEC_SORT(&slowdowns->all, compare_slowdowns);
    text_map_deinit(&timings.by_name);
    vec_deinit(&timings.all);
    arena_deinit(&timings.arena);
}
