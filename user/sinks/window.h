// The flight recorder of --last. Every line waits in a queue, and leaves it in order: for the
// record if it lies in the window before a failure, a hang or a request, and else dropped once it
// is too old to lie in one. So the record is always a true account up to some moment in the past.
#pragma once

#include "sinks/excerpt.h"
#include "sinks/sink.h"

struct window;

// The arguments outlive it.
struct window *window_create(const struct sink_setup *setup, struct excerpt *excerpt);
void window_destroy(struct window *window);

// A RECORD_WINDOW event asks for the window to be written. After the one for the end of the
// recording, every line is.
void window_add(struct window *window, const struct event *event, const struct call *call);
// Writes and drops a few milliseconds' worth of the lines that are due by `now`, on the wall clock.
// Returns whether more are due.
bool window_advance(struct window *window, uint64_t now);
// Writes all that is due.
void window_finish(struct window *window);

void window_put_summary(const struct window *window, cJSON *summary);
