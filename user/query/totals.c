#include "query/totals.h"

#include "base/order.h"

struct function_totals {
    struct traced_function *function;
    struct buf line; // the latest of this run
    struct function_stats stats;
};

void totals_index_deinit(struct totals_index *index) {
    VEC_FOREACH (each, &index->functions) {
        if (!*each)
            continue;
        (*each)->function->totals = NULL;
        buf_deinit(&(*each)->line);
        durations_deinit(&(*each)->stats.durations);
        free(*each);
    }
    vec_deinit(&index->functions);
}

void totals_index_add(struct totals_index *index, struct traced_function *function,
                      const struct record *line) {
    while (index->functions.count <= function->index)
        VEC_PUSH(&index->functions, NULL);
    struct function_totals **totals = &index->functions.items[function->index];
    if (!*totals)
        *totals = NEW(struct function_totals);
    (*totals)->function = function;
    (*totals)->line.length = 0;
    buf_add(&(*totals)->line, line->line.data, line->line.length);
}

static uint64_t count_in(struct slice line, const char *key, uint64_t most) {
    uint64_t count = 0;
    json_scan_u64(json_scan_member(line, key), &count);
    return MIN(count, most);
}

static uint64_t seconds_in(struct slice line, const char *key, uint64_t otherwise) {
    json_scan_seconds(json_scan_member(line, key), &otherwise);
    return otherwise;
}

static void add_durations(struct durations *into, struct slice line) {
    AUTO(durations_deinit) struct durations durations = {0};
    durations_read_histogram(&durations, json_scan_member(line, KEY_HIST));
    if (!durations.count)
        return;
    // A bucket only stands for its values, and the line has these exactly.
    durations.total = seconds_in(line, KEY_D, durations.total);
    durations.min = seconds_in(line, KEY_MIN, durations.min);
    durations.max = seconds_in(line, KEY_MAX, durations.max);
    durations_merge(into, &durations);
}

// Returns how many calls the line counts.
static uint64_t add_line(struct function_stats *stats, struct slice line) {
    uint64_t calls = count_in(line, KEY_CALLS, DURATIONS_MOST);
    uint64_t raised = count_in(line, KEY_RAISED, calls);
    uint64_t unknown = count_in(line, KEY_UNKNOWN, calls - raised);
    stats->count += calls;
    stats->result += calls - raised - unknown;
    stats->raised += raised;
    stats->unknown += unknown;
    stats->failed += count_in(line, KEY_FAILED, calls);
    stats->total += seconds_in(line, KEY_UNNESTED, seconds_in(line, KEY_D, 0));
    stats->self += seconds_in(line, KEY_SELF, 0);
    add_durations(&stats->durations, line);
    return calls;
}

void totals_index_end_run(struct totals_index *index, struct run_facts *facts) {
    VEC_FOREACH (each, &index->functions) {
        struct function_totals *totals = *each;
        if (!totals || !totals->line.length)
            continue;
        facts->counted_calls += add_line(&totals->stats, buf_slice(&totals->line));
        totals->line.length = 0;
        totals->function->totals = &totals->stats;
    }
}

void stats_take_totals(struct stats *stats, const struct run_facts *facts) {
    VEC_FOREACH (each, &facts->functions) {
        const struct function_stats *totals = (*each)->totals;
        if (!totals)
            continue;
        while (stats->functions.count <= (*each)->index)
            VEC_PUSH(&stats->functions, (struct function_stats){0});
        struct function_stats *item = &stats->functions.items[(*each)->index];
        // In a record that has not ended, calls may follow the latest totals.
        if (totals->count <= item->count)
            continue;
        struct function_stats recorded = *item;
        durations_deinit(&recorded.durations);
        *item = *totals;
        item->function = *each;
        item->in_flight = recorded.in_flight;
        item->failed = MAX(totals->failed, recorded.failed);
        item->durations = (struct durations){0};
        durations_merge(&item->durations, &totals->durations);
    }
}

uint64_t stats_call_count(const struct stats *stats, bool open) {
    uint64_t count = 0;
    VEC_FOREACH (item, &stats->functions)
        count += item->count + (open ? item->in_flight : 0);
    return count;
}
