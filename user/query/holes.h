// The stretches of time in which calls may be missing from a record. All zeros is empty.
#pragma once

#include "query/lanes.h"
#include "query/walk.h"

struct holes {
    struct map by_scope;
    uint64_t latest;                // the time of the latest entry or exit
    VEC(uint64_t) latest_by_thread; // the same, by thread index
    uint64_t paused_since;          // or 0
    uint64_t missing_parts;
    bool has_totals;
};

void holes_deinit(struct holes *holes);
// Takes every step of a walk; call holes_finish after the last.
void holes_add(struct holes *holes, const struct walk_step *step, const struct run_facts *facts);
void holes_finish(struct holes *holes);

// Whether calls of this lane may be missing between two times. For NULL, whether any may be at all.
bool holes_overlap(const struct holes *holes, const struct lane *lane, uint64_t start,
                   uint64_t end);
