// A thread's stack, as the record holds it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stack_frame {
    uint64_t pc;
    const char *function, *file, *source; // each NULL if unknown; `file` is the ELF file
    unsigned line;
    bool inlined; // into the next frame, whose pc it shares
};

// The `cut` of a stack that has no frames at all.
#define CUT_NOT_TAKEN "the tracer was too far behind to take it"

// A pthread mutex that a thread is waiting for.
struct mutex_wait {
    uint64_t address;
    const char *name; // of the global variable that it is, or NULL
    uint32_t holder_pid, holder_tid;
    bool holder_exited; // without unlocking it
    bool timed;         // the thread will give up
    bool deadlock;      // the holder waits, perhaps through others, for one that this thread holds
};

struct thread_stack {
    const char *syscall;              // its name, or NULL if the thread is blocked outside one
    const struct stack_frame *frames; // innermost first
    size_t frame_count;
    const uint64_t *slots;          // for each frame, where its return address lies, or 0; or NULL
    const char *cut;                // why it does not reach the thread's start, or NULL
    const uint64_t *calls;          // for each frame, the traced call that it is or 0; or NULL
    const struct mutex_wait *mutex; // or NULL
    bool running;                   // it was on a CPU, or waiting for one
};

// A stack that other lines refer to by its id. A `frames` line gives it before its first use in
// each part of the record.
struct numbered_stack {
    uint64_t id;                      // from 1, and unique in the run
    const struct stack_frame *frames; // innermost first
    size_t frame_count;
    const uint64_t *slots; // these two are as in `struct thread_stack`
    const char *cut;
    uint64_t hash; // the same for equal stacks
};

// Sets `hash`.
void numbered_stack_hash(struct numbered_stack *stack);
// One block, for the caller to free(). It shares the texts.
struct numbered_stack *numbered_stack_copy(const struct numbered_stack *stack);
