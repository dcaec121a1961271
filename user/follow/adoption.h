// Takes on processes that are running already, and whose forks the kernel did not tell of.
#pragma once

#include "follow/tree.h"

// Follows the processes of the scope and those that are listed. Unless told not to, it follows
// their descendants too.
void adopt_processes(struct tree *tree, pid_list *pids);
// For a process that the kernel has begun to follow at its exec. It may turn out not to be wanted.
void adopt_newcomer(struct tree *tree, pid_t pid);
// A process can be moved into a cgroup, or out of it, with no event. Call this now and then.
void adopt_cgroup_changes(struct tree *tree);
