// Whether a uretprobe on a function is safe, going by what it does and by what it can reach.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "plan/body.h"
#include "plan/references.h"

// All zeros, with the first three set, is ready for use.
struct reach {
    struct arena *arena;
    struct references *references;
    struct body scratch;  // its `object` and `cfi` must be set
    struct map summaries; // by function address
    VEC(struct summary *) queue;
    uint32_t search;
};

void reach_deinit(struct reach *reach);

struct verdict {
    unsigned unsafe_with; // see `struct code_plan`
    const char *reason;
};

// Once the function is seen to be unsafe with one of the `present` hazards, no worse is sought.
struct verdict reach_judge(struct reach *reach, const struct body *body, unsigned present);
