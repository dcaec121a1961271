// The waits that are in progress at one moment. Their threads can't send their stacks, so another
// thread of the tracer's unwinds them where they are.
#pragma once

#include "base/task.h"
#include "calls/pairing.h"
#include "format/stack.h"
#include "probe/scheduler.h"

struct open_wait {
    struct scheduled_thread thread;
    uint64_t since; // the part before this is not to be written
    uint64_t parent;
    struct buf tag;
    struct numbered_stack stack; // with no frames if the thread moved first
};

struct open_waits {
    uint64_t time;
    VEC(struct open_wait) all;
    // The rest is private.
    struct probes *probes;
    bool begun;
    struct task task;
    struct unwinder *unwinder;
};

// With `only_long`, those of threads that have been asleep for NEVER_SUMMED_NS.
struct open_waits *open_waits_create(struct probes *probes, bool only_long);
void open_waits_destroy(struct open_waits *waits);
DEFINE_GUARD(struct open_waits *, open_waits_destroy)

// Notes each one's open call, and begins to unwind. All events up to `time` must have been drained.
// Calling it again does nothing.
void open_waits_begin(struct open_waits *waits, struct pairing *pairing);
bool open_waits_are_ready(const struct open_waits *waits);
void open_waits_finish(struct open_waits *waits);
