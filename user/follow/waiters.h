// The threads that wait at gates until their processes have the right probes.
#pragma once

#include "follow/tree.h"

// The thread waits until the process has been brought up to date. If it `matters`, going on sooner
// is a gap.
void waiters_add(struct tree *tree, struct traced *process, struct hold *hold, bool matters);
void waiters_release(struct tree *tree, struct traced *process);
// Does nothing while the process has work left, or links that must finish closing.
void waiters_release_if_ready(struct tree *tree, struct traced *process);
// Lets go of the threads that have what they waited for, or have waited too long. Returns whether
// any still waits.
bool waiters_check(struct tree *tree, uint64_t now);
