// Which mutex a blocked thread waits for, and which thread holds it. Nothing is stopped or written.
#pragma once

#include "format/stack.h"
#include "target/blocked.h"

struct mutex_finder;

struct mutex_finder *mutex_finder_create(void);
void mutex_finder_destroy(struct mutex_finder *finder);

// False unless the thread is waiting for a pthread mutex that has a known holder. `thread` is what
// /proc shows of it and `stack` where it is. The mutex's name lives as long as the finder.
bool mutex_finder_find(struct mutex_finder *finder, pid_t pid, pid_t tid,
                       const struct blocked_thread *thread, const struct thread_stack *stack,
                       struct mutex_wait *wait);
