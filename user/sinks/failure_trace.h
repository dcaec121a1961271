// One failure's trace, and its two written forms. For sinks/failures.c.
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/vec.h"
#include "sinks/native_stack.h"
#include "sinks/snapshot_taker.h"
#include "types/prototype.h"

struct failed_argument {
    const char *name; // NULL if unknown
    const char *type;
    const char *value; // JSON
    struct snapshot_result snapshot;
};

struct failed_frame {
    uint64_t number; // from 0, counting the frames that are left out
    uint64_t call_id;
    const char *function;
    struct source_position position;
    struct failed_argument *arguments;
    size_t argument_count;
};

struct failure_trace {
    const char *cause;
    bool fatal;
    uint32_t pid, tid;
    const char *snapshot_directory;
    VEC(struct failed_frame) frames; // innermost first
    // What the recursion cap left out: how many frames, and the first of them.
    uint64_t frames_omitted;
    size_t omitted_at; // how many of `frames` come before it
    const char *omitted_function;
    bool omitted_others;        // of other functions too
    struct native_stack native; // its `signal` is NULL if there is none
    struct arena arena;
};

void failure_trace_deinit(struct failure_trace *trace);

// For people, but for the native stack; there is no final newline.
void failure_trace_add_text(const struct failure_trace *trace, struct buf *out);
// An item of the summary's `failures`.
void failure_trace_add_json(const struct failure_trace *trace, struct buf *out);
