// Formats the lines of calls.jsonl, as docs/format.md lists them. Times are on the wall clock.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

// `{"p":KIND,"t":…`, to which the caller adds its keys with base/json.h.
void line_begin(struct buf *out, const char *kind, uint64_t time);
// The same without a time.
void line_begin_untimed(struct buf *out, const char *kind);
// `,"th":"pid.tid"`
void line_add_thread(struct buf *out, uint32_t pid, uint32_t tid);

static inline void line_end(struct buf *out) {
    buf_add_text(out, "}\n");
}

// Where and when a call began, or a checkpoint was passed.
struct line_origin {
    uint64_t time;
    uint64_t id, parent, goroutine; // each left out if 0
    uint32_t pid, tid, cpu;
};

// Begins an `in`, `open` or `mark` line.
void line_begin_at(struct buf *out, const char *kind, const struct line_origin *origin);
// Begins an `out` line. `name` is `,"fn":…`, already formatted.
void line_begin_out(struct buf *out, uint64_t id, struct slice name);
// Ends one.
void line_end_out(struct buf *out, bool failed, uint64_t duration);
