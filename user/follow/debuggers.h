// Giving way to debuggers. The kernel swallows a breakpoint at any place in a file where there is a
// probe, even if the probe is for another process. So while a process has a debugger, neither it
// nor any that has calls recorded in one of its files may have probes.
#pragma once

#include "follow/tree.h"

// Whether any thread of it is ptraced, other than by a tracer that holds it at a gate.
bool has_debugger(pid_t pid);
// If a debugger stands in the way of the process's probes, this removes them and returns true.
bool debuggers_give_way(struct tree *tree, struct traced *process);
// Marks the processes that can have their probes back.
void debuggers_check_gone(struct tree *tree);
