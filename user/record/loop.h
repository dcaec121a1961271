// The recording's main loop.
#pragma once

#include "record/session.h"

struct loop;

// From here on, signals reach the process only through the loop. Call it before making threads.
// `program` is the child that `tracer run` forked, or 0.
MUST_USE struct error *loop_create(pid_t program, struct loop **loop);
void loop_destroy(struct loop *loop);
DEFINE_GUARD(struct loop *, loop_destroy)

// Requests wait in the session's control socket until the loop runs.
MUST_USE struct error *loop_open_control(struct loop *loop, struct session *session);
// Lets signals, and the session's rings and gates, wake the loop.
MUST_USE struct error *loop_watch(struct loop *loop);
// Returns when the recording should end.
void loop_run(struct loop *loop);
// Call it while the session still has its parts.
void loop_close_control(struct loop *loop);
// Answers whoever asked for the end. Then waits for the started program, if it has not ended,
// passing signals on to it.
void loop_finish(struct loop *loop);
