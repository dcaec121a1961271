// Whether a recording watches system calls. That slows every one on the machine, and is what keeps
// probes from harming a program, and gates from harming a debugger. A recording with no probes does
// without it where the kernel has other ways to tell of waits and new code; it then seizes no
// thread.
#pragma once

#include "probe/probes.h"

// Before the programs are loaded, and after `scheduler_configure`.
void syscall_watch_configure(struct probes *probes, const struct probes_options *options);
// Once they are loaded: attaches the programs, and times a system call with and without them.
// Returns 0 or a negative errno.
int syscall_watch_attach(struct probes *probes);

// What it has cost the followed processes so far, in nanoseconds.
uint64_t syscall_watch_time(const struct probes *probes);
