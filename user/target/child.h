// The program that `tracer run` starts.
#pragma once

#include "base/identity.h"
#include "base/vec.h"
#include "target/relay.h"

struct child_options {
    const char *path;
    struct strings command; // followed by a NULL
    const struct identity *user;
    bool capture_output;
};

struct child {
    pid_t pid;               // 0 once it has been waited for
    int start;               // a byte written here lets it go on
    int *exec_error;         // shared with it
    struct relay *out, *err; // NULL unless the output is captured
};

// Forks a child that waits for `child_start`. It keeps this process's signal handling, limits and
// priority as they are now, and exits without running the program if this process goes first.
MUST_USE struct error *child_init(const struct child_options *options, struct child *child);
// Ends a child that was never started.
void child_deinit(struct child *child);

void child_start(struct child *child);
// The errno with which it failed to become the program, or 0.
int child_exec_error(const struct child *child);
// False if it is still running. `*status` is a wait status.
bool child_reap(struct child *child, int *status);
