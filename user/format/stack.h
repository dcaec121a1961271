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
