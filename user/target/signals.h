// The signals of a recording. Whoever started `tracer run` takes it for the program, so each signal
// is passed on unless the program got it too, and the tracer stops when job control stops the
// program. With no program, or once it has ended, signals are for the tracer itself.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct signals;

// Blocks every signal, for good. It forks, so call it before making threads. `program` is a child
// that has not been waited for, or 0.
MUST_USE struct error *signals_create(pid_t program, struct signals **signals);
void signals_destroy(struct signals *signals);
DEFINE_GUARD(struct signals *, signals_destroy)

// Signals stay pending until this is called. Then a thread of their own passes them on.
void signals_start(struct signals *signals);

struct signal_requests {
    bool end;     // end the recording
    int stop_for; // call `signals_stop` with this, unless it is 0
};

// Readable when there may be a request, and when a child has ended.
int signals_fd(const struct signals *signals);
struct signal_requests signals_take(struct signals *signals);
// Stops this process as that signal would, and returns once it has been continued.
void signals_stop(struct signals *signals, int number);
