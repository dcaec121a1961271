// Whether a uretprobe on a function is safe, going by what it does and by what it can reach.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "code/cfg.h"

// All zeros, with `arena` and `scratch` set, is ready for use.
struct reach {
    struct arena *arena;

    struct cfg scratch;   // for the functions that are reached
    struct map summaries; // by function address
    VEC(struct summary *) queue;
    uint32_t search;
    bool knows_file, holds_c_library; // the first says that the second has been worked out
};

void reach_deinit(struct reach *reach);

struct verdict {
    unsigned unsafe_with; // see `struct code_plan`
    const char *reason;
};

// The other files of the process, in the order in which the loader searches them.
struct neighbours {
    struct reach *(*at)(const void *files, size_t index);
    const void *files;
    size_t count;
};

// `present` are the hazards of the process that is being planned for. Once one of them makes the
// function unsafe, the search ends, and the verdict is that it is unsafe in every process.
struct verdict reach_judge(struct reach *reach, const struct cfg *cfg,
                           const struct neighbours *neighbours, unsigned present);
