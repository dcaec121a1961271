// Takes on processes that are running already, and whose forks the kernel did not tell of.
#pragma once

#include "follow/tree.h"

// Follows the listed processes and, unless told not to, their descendants, which it appends.
void adopt_processes(struct tree *tree, pid_t root, pid_list *pids);
// Whether any thread of it is ptraced, other than by a tracer that holds it at a gate.
bool has_debugger(pid_t pid);
