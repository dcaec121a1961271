// What timelines say of calls, and of the lines between them.
#pragma once

#include "query/walk.h"

enum moment_kind {
    MOMENT_NONE, // the line has no place on a timeline
    MOMENT_MARK,
    MOMENT_INFO,  // an exec, an exit, a hang, where a thread was at attach
    MOMENT_HOLE,  // calls are missing from here
    MOMENT_FATAL, // a signal ended a process
};

enum moment_kind moment_kind(const struct step *step);
// A mark's name, "SIGSEGV", "12 events lost", "muted hot_loop", …
void moment_add_title(struct buf *out, const struct step *step);

// For an exit or a mark, those of `args`, `result`, `raised`, `why` and `tag` that it has, as
// members of the JSON object that is open. An argument with no name gets the key "[0]", "[1]", ….
void moment_put_values(struct buf *out, const struct step *step);
// At least the bytes that this adds for a line that the tracer wrote, and cheap to work out.
size_t moment_values_size(const struct step *step);
// Its call's `id` and its `goroutine`, likewise.
void moment_put_identity(struct buf *out, const struct step *step);
