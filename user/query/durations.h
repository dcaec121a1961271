// A distribution of durations, in nanoseconds and bounded memory. All zeros is an empty one.
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/vec.h"

enum {
    DURATIONS_EXACT = 1024
};

// The most that a histogram from a file can hold, so that no sum of counts overflows.
#define DURATIONS_MOST (1ULL << 50)

struct durations {
    uint64_t count, total, min, max;
    VEC(uint64_t) exact; // every value, until there are more than DURATIONS_EXACT
    uint64_t **octaves;  // from then on, counts
};

void durations_deinit(struct durations *durations);
void durations_add(struct durations *durations, uint64_t duration);
void durations_merge(struct durations *into, const struct durations *from);

// Appends the values as JSON, [[nanoseconds, count], …] in rising order. Past DURATIONS_EXACT
// values, each is the middle of its bucket.
void durations_add_histogram(struct buf *out, const struct durations *durations);
// Adds the values of such a histogram, and skips what is not such a pair.
void durations_read_histogram(struct durations *durations, struct slice histogram);

// Rounded; 0 if there are none.
static inline uint64_t durations_mean(const struct durations *durations) {
    uint64_t count = durations->count ?: 1;
    return durations->total / count + (durations->total % count >= (count + 1) / 2);
}

// By nearest rank: exact up to DURATIONS_EXACT values, within 1% beyond. 0 if there are none.
uint64_t durations_percentile(const struct durations *durations, unsigned percent);
// counts[i] becomes the number of values from 2^i up to 2^(i+1); zeros count in counts[0].
void durations_by_octave(const struct durations *durations, uint64_t counts[64]);
