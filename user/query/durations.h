// A distribution of durations, in nanoseconds and bounded memory. All zeros is an empty one.
#pragma once

#include <stdint.h>

#include "base/vec.h"

enum {
    DURATIONS_EXACT = 1024
};

struct durations {
    uint64_t count, total, min, max;
    VEC(uint64_t) exact; // every value, until there are more than DURATIONS_EXACT
    uint64_t **octaves;  // from then on, counts
};

void durations_deinit(struct durations *durations);
void durations_add(struct durations *durations, uint64_t duration);
void durations_merge(struct durations *into, const struct durations *from);

// Rounded; 0 if there are none.
static inline uint64_t durations_mean(const struct durations *durations) {
    uint64_t count = durations->count ?: 1;
    return durations->total / count + (durations->total % count >= (count + 1) / 2);
}

// By nearest rank: exact up to DURATIONS_EXACT values, within 1% beyond. 0 if there are none.
uint64_t durations_percentile(const struct durations *durations, unsigned percent);
// counts[i] becomes the number of values from 2^i up to 2^(i+1); zeros count in counts[0].
void durations_by_octave(const struct durations *durations, uint64_t counts[64]);
