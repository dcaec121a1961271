// The functions that take longer in one run than in another.
#pragma once

#include "report/forest.h"

// Of the calls whose end was seen, in nanoseconds. Index 0 is run A, and 1 is run B.
struct slowdown {
    const char *name;
    uint64_t calls[2], total[2], self[2];
};

struct slowdowns {
    VEC(struct slowdown) all;
};

void slowdowns_deinit(struct slowdowns *slowdowns);
// Those whose mean grew by at least a quarter, and by a millisecond over all their calls. The one
// that gained the most self time is first, since its callers only pass the delay on.
void slowdowns_find(const struct forest *a, const struct forest *b, struct slowdowns *slowdowns);

static inline uint64_t slowdown_mean(const struct slowdown *slowdown, int side) {
    return slowdown->total[side] / slowdown->calls[side];
}
