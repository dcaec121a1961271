#include "query/durations.h"

#include "base/json.h"
#include "base/order.h"
#include "format/json_scan.h"

// Each power of two is split into STEPS equal buckets, so a bucket's middle is within 1/128 of
// every value in it.
enum {
    OCTAVES = 64,
    STEP_BITS = 6,
    STEPS = 1 << STEP_BITS,
};

void durations_deinit(struct durations *durations) {
    for (int octave = 0; durations->octaves && octave < OCTAVES; octave++)
        free(durations->octaves[octave]);
    free(durations->octaves);
    vec_deinit(&durations->exact);
    *durations = (struct durations){0};
}

static int octave_of(uint64_t value) {
    return 63 - __builtin_clzll(value | 1);
}

// The low octaves have fewer values than buckets, so there a value is its own bucket.
static int shift_of(int octave) {
    return octave > STEP_BITS ? octave - STEP_BITS : 0;
}

static uint64_t *buckets_of(struct durations *durations, int octave) {
    if (!durations->octaves[octave])
        durations->octaves[octave] = mem_zeroed(STEPS, sizeof(uint64_t));
    return durations->octaves[octave];
}

static void count_in_bucket(struct durations *durations, uint64_t value, uint64_t count) {
    int octave = octave_of(value);
    buckets_of(durations, octave)[(value >> shift_of(octave)) % STEPS] += count;
}

static uint64_t middle_of_bucket(int octave, uint64_t step) {
    int shift = shift_of(octave);
    return octave < STEP_BITS ? step : ((STEPS + step) << shift) + (1ULL << shift) / 2;
}

static void switch_to_buckets(struct durations *durations) {
    durations->octaves = mem_zeroed(OCTAVES, sizeof *durations->octaves);
    VEC_FOREACH (value, &durations->exact)
        count_in_bucket(durations, *value, 1);
    vec_deinit(&durations->exact);
}

static void add_totals(struct durations *durations, uint64_t count, uint64_t total, uint64_t min,
                       uint64_t max) {
    if (!durations->count || min < durations->min)
        durations->min = min;
    if (max > durations->max)
        durations->max = max;
    durations->count += count;
    if (__builtin_add_overflow(durations->total, total, &durations->total))
        durations->total = UINT64_MAX;
}

void durations_add(struct durations *durations, uint64_t duration) {
    add_totals(durations, 1, duration, duration, duration);
    if (durations->count <= DURATIONS_EXACT) {
        VEC_PUSH(&durations->exact, duration);
        return;
    }
    if (!durations->octaves)
        switch_to_buckets(durations);
    count_in_bucket(durations, duration, 1);
}

void durations_merge(struct durations *into, const struct durations *from) {
    if (!from->octaves) {
        VEC_FOREACH (value, &from->exact)
            durations_add(into, *value);
        return;
    }
    if (!into->octaves)
        switch_to_buckets(into);
    add_totals(into, from->count, from->total, from->min, from->max);
    for (int octave = 0; octave < OCTAVES; octave++)
        for (int step = 0; from->octaves[octave] && step < STEPS; step++)
            buckets_of(into, octave)[step] += from->octaves[octave][step];
}

static int compare_values(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_pair(struct buf *out, uint64_t value, uint64_t count) {
    json_add_comma(out);
    buf_add_char(out, '[');
    buf_add_u64(out, value);
    buf_add_char(out, ',');
    buf_add_u64(out, count);
    buf_add_char(out, ']');
}

void durations_add_histogram(struct buf *out, const struct durations *durations) {
    buf_add_char(out, '[');
    VEC_SORT(&durations->exact, compare_values);
    const uint64_t *values = durations->exact.items;
    for (size_t first = 0, end = 0; first < durations->exact.count; first = end) {
        while (end < durations->exact.count && values[end] == values[first])
            end++;
        add_pair(out, values[first], end - first);
    }
    for (int octave = 0; durations->octaves && octave < OCTAVES; octave++)
        for (int step = 0; durations->octaves[octave] && step < STEPS; step++)
            if (durations->octaves[octave][step])
                add_pair(out, middle_of_bucket(octave, step), durations->octaves[octave][step]);
    buf_add_char(out, ']');
}

static void add_many(struct durations *durations, uint64_t value, uint64_t count) {
    for (; count && !durations->octaves; count--)
        durations_add(durations, value);
    if (!count)
        return;
    uint64_t total;
    add_totals(durations, count, __builtin_mul_overflow(value, count, &total) ? UINT64_MAX : total,
               value, value);
    count_in_bucket(durations, value, count);
}

void durations_read_histogram(struct durations *durations, struct slice histogram) {
    for (struct json_scan_items pair = json_scan_items(histogram); json_scan_next(&pair);) {
        struct json_scan_items item = json_scan_items(pair.value);
        uint64_t value, count;
        if (json_scan_next(&item) && json_scan_u64(item.value, &value) && json_scan_next(&item) &&
            json_scan_u64(item.value, &count) && count <= DURATIONS_MOST - durations->count)
            add_many(durations, value, count);
    }
}

// Ranks count from 1.
static uint64_t estimate_at_rank(const struct durations *durations, uint64_t rank) {
    uint64_t seen = 0;
    for (int octave = 0; octave < OCTAVES; octave++) {
        for (int step = 0; durations->octaves[octave] && step < STEPS; step++) {
            seen += durations->octaves[octave][step];
            if (seen >= rank)
                return middle_of_bucket(octave, step);
        }
    }
    return durations->max;
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent) {
    if (!durations->count)
        return 0;
    uint64_t rank = (durations->count * percent + 99) / 100 ?: 1;
    if (!durations->octaves) {
        // Sorting in place is safe: nothing depends on the order of the values.
        VEC_SORT(&durations->exact, compare_values);
        return durations->exact.items[rank - 1];
    }
    uint64_t value = estimate_at_rank(durations, rank);
    return value < durations->min   ? durations->min
           : value > durations->max ? durations->max
                                    : value;
}

void durations_by_octave(const struct durations *durations, uint64_t counts[64]) {
    for (int octave = 0; octave < OCTAVES; octave++) {
        counts[octave] = 0;
        for (int step = 0; durations->octaves && durations->octaves[octave] && step < STEPS; step++)
            counts[octave] += durations->octaves[octave][step];
    }
    VEC_FOREACH (value, &durations->exact)
        counts[octave_of(*value)]++;
}
