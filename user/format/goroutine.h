// A goroutine at one moment, as the record holds it.
#pragma once

#include "base/buf.h"
#include "format/stack.h"

struct goroutine_stack {
    uint64_t id;
    uint32_t tid;      // of the thread that it is running on or in a system call on; or 0
    bool running;      // on a thread; it then has no frames
    const char *state; // as Go's tracebacks have it: "chan receive", "runnable"
    const struct stack_frame *frames; // innermost first
    size_t frame_count;
    const char *cut;            // why the frames don't reach the goroutine's start, or NULL
    struct stack_frame creator; // its `go` statement; all zeros for the main goroutine
    uint64_t call;              // the id of its innermost open traced call, or 0
    struct slice tag;           // JSON, or empty
};
