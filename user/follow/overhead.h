// Judges what the probes cost the program, and picks the functions to mute.
#pragma once

#include "follow/functions.h"

// All zeros but `limit` to begin with.
struct overhead {
    double limit; // a share of any one thread's time; 0 is none
    uint64_t window_start;
    struct map by_thread; // nanoseconds in this window
    uint32_t last_tid;
    uint64_t last_cost; // not yet added to `by_thread`
};

void overhead_deinit(struct overhead *overhead);
void overhead_change_thread(struct overhead *overhead, uint32_t tid);

// Counts one hit of one of the function's probes.
static inline void overhead_add(struct overhead *overhead, struct function_state *function,
                                uint32_t tid, uint32_t cost) {
    if (tid != overhead->last_tid)
        overhead_change_thread(overhead, tid);
    overhead->last_cost += cost;
    function->recent_cost += cost;
}

struct hot_function {
    struct function_state *state;
    uint64_t rate; // calls a second
};

typedef VEC(struct hot_function) hot_list;

// If a window has passed, appends the functions to mute, hottest first, and begins the next.
void overhead_judge(struct overhead *overhead, struct function_table *functions, uint64_t now,
                    hot_list *hot);
