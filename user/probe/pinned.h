// Threads that stay on one CPU and take it from whatever runs there.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

// Without `realtime` it is an ordinary thread.
MUST_USE struct error *pinned_thread_start(int cpu, bool realtime, void *(*work)(void *),
                                           void *argument, pthread_t *thread);
void pinned_thread_move(pthread_t thread, int cpu);
