// One piece of work on a thread of its own, which inherits the signal mask of the one that starts
// it.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// All zeros is one that has finished.
struct task {
    void (*work)(void *context);
    void *context;
    pthread_t thread;
    bool has_thread;
    _Atomic bool working;
};

// If no thread can be had, the work is done before this returns.
void task_start(struct task *task, void (*work)(void *context), void *context);
// Whether `task_finish` would have work to wait for.
bool task_is_working(const struct task *task);
void task_finish(struct task *task);
