// The stacks of threads that have taken a fatal signal. Each arrives just before the signal's own
// event, and is kept until then.
#pragma once

#include "record/captures.h"

struct crash {
    struct thread_stack stack; // it may have no frames
    bool has_address, is_overflow;
    uint32_t tid;
    uint64_t address;
    struct numbered_stack *storage;
    struct arena arena;
};

void crash_destroy(struct crash *crash);
DEFINE_GUARD(struct crash *, crash_destroy)
// Puts it into the signal's event. `innermost` is the thread's open call, or NULL.
void crash_describe(struct crash *crash, const struct call *innermost,
                    struct process_event *signal);

// All zeros is an empty one.
struct crashes {
    struct map by_pid;
};

void crashes_deinit(struct crashes *crashes);
// `crashes` must not move from then on.
void crashes_listen(struct crashes *crashes, struct captures *captures);
// Hands over the first crash of the process; NULL if it has none, or that was of another thread.
struct crash *crashes_take(struct crashes *crashes, uint32_t pid, uint32_t tid);
