// The recording's main loop: it drains the rings, and answers signals and `tracer ctl`.
#pragma once

#include "record/recording.h"
#include "target/child.h"

struct loop;

// From here on, signals reach the process only through the loop. Call it before making threads.
// `child` is what `tracer run` forked; its pid is 0 for an attach. It outlives the loop.
MUST_USE struct error *loop_create(struct child *child, struct loop **loop);
void loop_destroy(struct loop *loop);
DEFINE_GUARD(struct loop *, loop_destroy)

// Requests wait in the run's control socket until the loop runs.
MUST_USE struct error *loop_open_control(struct loop *loop, const struct run *run,
                                         const struct notices *notices);
// Lets signals, and the recording's rings and follower, wake the loop.
MUST_USE struct error *loop_watch(struct loop *loop, const struct recording *recording);
// Returns when the recording has ended and its probes are gone, with the time at which it ended.
uint64_t loop_run(struct loop *loop);
// Call it while the recording still has its parts.
void loop_close_control(struct loop *loop);
// Answers whoever asked for the end. Then waits for the started program, if it has not ended,
// passing signals on to it. Returns its wait status.
int loop_finish(struct loop *loop);
