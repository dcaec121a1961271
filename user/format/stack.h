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

struct thread_stack {
    const char *syscall;              // its name, or NULL if the thread is blocked outside one
    const struct stack_frame *frames; // innermost first; a very deep stack is cut
    size_t frame_count;
};

// A stack that other lines refer to by its id. A `frames` line gives it before its first use in
// each part of the record.
struct numbered_stack {
    uint64_t id;                      // from 1, and unique in the run
    const struct stack_frame *frames; // innermost first
    size_t frame_count;
    const char *cut; // why it does not reach the thread's start, or NULL
    uint64_t hash;   // the same for equal stacks
};
