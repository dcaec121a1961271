// A traced call that has begun and not yet ended.
#pragma once

#include "decode/hit_data.h"
#include "plan/plan.h"

struct call {
    uint64_t id;
    const struct function_plan *function;
    struct call *parent;       // the nearest traced caller on the same stack, or NULL
    struct hit_data arguments; // as at entry; `function->entry->capture` gives them types
    uint64_t time;             // of the entry, on the monotonic clock
    uint64_t frame;
    uint64_t goroutine; // or 0
    uint32_t pid, tid;
    uint16_t cpu;
    struct slice tag; // JSON; empty if it has none
};
