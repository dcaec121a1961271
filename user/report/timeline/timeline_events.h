// What timelines say of calls, and of the lines between them.
#pragma once

#include "query/walk.h"

enum timeline_event_kind {
    TIMELINE_EVENT_NONE, // the line has no place on a timeline
    TIMELINE_EVENT_MARK,
    TIMELINE_EVENT_INFO,  // an exec, an exit, a hang, where a thread was at attach
    TIMELINE_EVENT_HOLE,  // calls are missing from here
    TIMELINE_EVENT_FATAL, // a signal ended a process
};

enum timeline_event_kind timeline_event_kind(const struct walk_step *step);
// A mark's name, "SIGSEGV", "12 events lost", "muted hot_loop", …
void timeline_event_add_title(struct buf *out, const struct walk_step *step);

// For an exit or a mark, those of `args`, `result`, `raised`, `why`, `err`, `errno`, `outputs`,
// `blocked`, `queued` and `tag` that it has, as members of the JSON object that is open. An
// argument with no name gets the key "[0]", "[1]", ….
void timeline_event_put_values(struct buf *out, const struct walk_step *step);
// At least the bytes that this adds for a line that the tracer wrote, and cheap to work out.
size_t timeline_event_values_size(const struct walk_step *step);
// Its call's `id` and its `goroutine`, likewise.
void timeline_event_put_identity(struct buf *out, const struct walk_step *step);
