// A small process that stays in the tracer's process group and does two things that the tracer
// can't do for itself.
//
// A signal does not say whether it was sent to one process or to its whole group. Nobody has a
// reason to signal the witness alone, so a signal that it also got was sent to the group.
//
// And while the tracer is stopped along with its program, the witness wakes it if the program is
// continued or killed by its own pid.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct signal_witness {
    pid_t pid;
    int socket;
};

// Forks, so call it before making threads, and with all signals blocked. The witness exits when
// this process does.
MUST_USE struct error *signal_witness_init(pid_t program, struct signal_witness *witness);
// Takes one that is all zeros too.
void signal_witness_deinit(struct signal_witness *witness);

// Takes one such signal from those that the witness got, waiting that long for it to come. Returns
// its sender's pid, or -1 if there was none. If that signal was sent to the group, it has reached
// this process too by the time this returns.
pid_t signal_witness_take(const struct signal_witness *witness, int number, int milliseconds);
// While this is on, the witness sends this process SIGCONT whenever the program is not stopped.
void signal_witness_watch(const struct signal_witness *witness, bool on);
