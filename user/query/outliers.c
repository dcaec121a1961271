#include "query/outliers.h"

#include "base/order.h"

enum {
    FEWEST_FOR_MEDIAN = 3,
    LEAST_FACTOR = 2,     // of the median
    NOISE_SHARE = 100,    // beside the worst outlier, one so many times smaller is noise
    MOST_COMPARED = 2000, // with each other, to find which lie within which
};

void outliers_deinit(struct outliers *outliers) {
    VEC_FOREACH (function, &outliers->by_function)
        for (size_t i = 0; i < OUTLIER_CANDIDATES; i++)
            free(function->longest[i].text);
    vec_deinit(&outliers->by_function);
    vec_deinit(&outliers->found);
}

static bool lies_within(const struct outlier *inner, const struct outlier *outer) {
    return inner->lane == outer->lane && inner->serial > outer->serial &&
           inner->start < outer->start + outer->duration;
}

static bool nearly_as_long(const struct outlier *shorter, const struct outlier *longer) {
    return shorter->duration >= longer->duration - longer->duration / 10;
}

void outliers_add(struct outliers *outliers, const struct traced_call *call,
                  char *(*describe)(const struct traced_call *call)) {
    while (outliers->by_function.count <= call->function->index)
        VEC_PUSH(&outliers->by_function, (__typeof__(*outliers->by_function.items)){0});
    struct outlier *longest = outliers->by_function.items[call->function->index].longest;
    size_t at = OUTLIER_CANDIDATES - 1;
    if (!call->has_duration || call->duration <= longest[at].duration)
        return;
    struct outlier added = {
        .serial = call->serial,
        .duration = call->duration,
        .self = call->self + call_suspended(call),
        .start = call->start,
        .lane =
            call->goroutine || call->task ? ~(call->goroutine ?: call->task) : call->thread->index,
    };
    // The outer levels of a recursion would crowd out the one that was slow.
    for (size_t i = 0; i < OUTLIER_CANDIDATES; i++)
        if (lies_within(&longest[i], &added) && nearly_as_long(&longest[i], &added))
            return;
    free(longest[at].text);
    for (; at && added.duration > longest[at - 1].duration; at--)
        longest[at] = longest[at - 1];
    added.text = describe ? describe(call) : NULL;
    longest[at] = added;
}

static void judge_function(struct outliers *outliers, const struct function_stats *stats) {
    struct outlier *longest = outliers->by_function.items[stats->function->index].longest;
    bool has_median = stats->durations.count >= FEWEST_FOR_MEDIAN;
    uint64_t median = durations_percentile(&stats->durations, 50);
    // Several that are equally long are a wait with a time limit, and one stands for them all.
    size_t count =
        nearly_as_long(&longest[OUTLIER_CANDIDATES - 1], longest) ? 1 : OUTLIER_CANDIDATES;
    for (struct outlier *call = longest; call < longest + count && call->duration; call++) {
        if (has_median ? call->duration / LEAST_FACTOR < median : call->self < call->duration / 2)
            continue;
        call->usual = has_median ? median : 0;
        call->excess = has_median ? call->duration - median : call->self;
        VEC_PUSH(&outliers->found, call);
    }
}

static int by_excess(const void *left, const void *right) {
    const struct outlier *a = *(struct outlier *const *)left, *b = *(struct outlier *const *)right;
    return COMPARE(b->excess, a->excess) ?: COMPARE(a->serial, b->serial);
}

static int by_duration(const void *left, const void *right) {
    const struct outlier *a = *(struct outlier *const *)left, *b = *(struct outlier *const *)right;
    return COMPARE(b->duration, a->duration) ?: COMPARE(a->serial, b->serial);
}

// Whether one other outlier beneath it accounts for most of the time that it lost.
static bool only_passes_on(const struct outlier *call, struct outlier *const *others,
                           size_t count) {
    for (size_t i = 0; call->usual && i < count; i++)
        if (lies_within(others[i], call) && others[i]->excess >= call->excess / 2)
            return true;
    return false;
}

void outliers_finish(struct outliers *outliers, const struct stats *stats, size_t most) {
    VEC_FOREACH (item, &stats->functions)
        if (item->function && item->function->index < outliers->by_function.count)
            judge_function(outliers, item);
    if (!outliers->found.count)
        return;
    VEC_SORT(&outliers->found, by_excess);
    size_t count = MIN(outliers->found.count, MOST_COMPARED), kept = 0;
    AUTO_FREE struct outlier **all = mem_copy(outliers->found.items, count * sizeof(void *));
    uint64_t worst = 0; // excess over a median
    for (size_t i = 0; i < count && kept < most; i++) {
        if (all[i]->excess < worst / NOISE_SHARE || only_passes_on(all[i], all, count))
            continue;
        outliers->found.items[kept++] = all[i];
        worst = worst ?: all[i]->usual ? all[i]->excess : 0;
    }
    outliers->found.count = kept;
    VEC_SORT(&outliers->found, by_duration);
}
