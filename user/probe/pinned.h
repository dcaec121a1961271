// Threads that stay on one CPU and take it from whatever runs there.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

enum {
    PINNED_PRIORITY = 2 // under SCHED_FIFO
};

// Without `realtime` it is an ordinary thread.
MUST_USE struct error *pinned_thread_start(int cpu, bool realtime, void *(*work)(void *),
                                           void *argument, pthread_t *thread);
void pinned_thread_move(pthread_t thread, int cpu);
