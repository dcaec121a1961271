// Numbers the lanes of a run, 0, 1, …, in order of appearance. A lane is a series of calls that
// can't overlap unless they nest: a thread's, or in Go a goroutine's. A future that no other
// awaits has one too, though those that it awaits may overlap. All zeros is empty.
#pragma once

#include "base/map.h"
#include "query/model.h"

struct lane {
    size_t index;
    const struct traced_thread *thread; // the first that it ran on
    uint64_t goroutine, task;           // or 0
};

struct lanes {
    VEC(struct lane *) all;
    struct map by_key;
};

void lanes_deinit(struct lanes *lanes);
// Adds it if it is new.
const struct lane *lanes_get(struct lanes *lanes, const struct traced_thread *thread,
                             uint64_t goroutine);
const struct lane *lanes_get_for_call(struct lanes *lanes, const struct traced_call *call);

// Whether it is the first thread of the run's first process.
static inline bool lane_is_main(const struct lane *lane) {
    return !lane->goroutine && !lane->task && !lane->thread->process->index &&
           lane->thread->tid == lane->thread->pid;
}

// "thread 4242.4243 (worker)", "goroutine 7 of process 4242"
void lane_describe(struct buf *out, const struct lane *lane);
