// Where a thread is blocked, found without stopping or waking it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"
#include "format/stack.h"

// A return address that a pending uretprobe has replaced.
struct swapped_return {
    uint64_t frame, address;
};

// What the kernel knows of a thread that is off its CPU.
struct thread_state {
    uint64_t registers[17]; // by `enum cpu_register`
    struct swapped_return returns[64];
    size_t return_count;
};

// Unwinds threads by .eh_frame, or by frame pointers where there is none. It reads each file once,
// whichever processes have it, and what it gives lives as long as it does.
struct unwinder;

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_GUARD(struct unwinder *, unwinder_destroy)

// False if the thread is running or gone. With NULL `state`, only what /proc shows is used. A
// process's mappings are read anew only after a thread of another.
bool unwinder_unwind(struct unwinder *unwinder, pid_t pid, pid_t tid,
                     const struct thread_state *state, struct thread_stack *stack);
// For a thread that was interrupted with these registers. The caller must make sure that it has not
// run since. False if the process is gone.
bool unwinder_unwind_state(struct unwinder *unwinder, pid_t pid, const struct thread_state *state,
                           struct thread_stack *stack);
