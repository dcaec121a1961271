// Keeps every thread of one process from running its own code for a moment. A thread that waits in
// a system call is left there, since stopping it could make the call fail; a gate catches it if the
// call returns. The others are seized.
#pragma once

#include "probe/gates.h"

struct freeze;

// NULL if some thread could not be stopped in time. Only one process can be frozen at once.
struct freeze *freeze_begin(struct probes *probes, struct gates *gates, pid_t pid);
void freeze_end(struct freeze *freeze);
DEFINE_GUARD(struct freeze *, freeze_end)
