// The calls that took much longer than is usual for their function, and not just because one of
// their callees did. All zeros is empty.
#pragma once

#include "query/stats.h"

enum {
    OUTLIER_CANDIDATES = 4
};

struct outlier {
    uint64_t serial, duration, self, start;
    uint64_t lane;  // its thread, goroutine or task
    uint64_t usual; // its function's median; 0 if that has too few calls for one
    uint64_t excess;
    char *text; // what `describe` made of it
};

struct outliers {
    // Each function's longest calls, longest first.
    VEC(struct { struct outlier longest[OUTLIER_CANDIDATES]; }) by_function;
    VEC(struct outlier *) found;
};

void outliers_deinit(struct outliers *outliers);
// Call at the exit of each call that should count. `describe` may be NULL.
void outliers_add(struct outliers *outliers, const struct traced_call *call,
                  char *(*describe)(const struct traced_call *call));
// Fills `found` with at most that many, longest first. `stats` has the same calls.
void outliers_finish(struct outliers *outliers, const struct stats *stats, size_t most);
