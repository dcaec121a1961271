// Where live threads are at this moment, running or blocked, and whose mutexes they wait for. No
// thread is stopped or woken.
#pragma once

#include "format/event.h"
#include "probe/thread_reader.h"
#include "target/blocked.h"
#include "target/procfs.h"

struct found_thread {
    pid_t pid, tid;
    struct process_status status;
    uint64_t time;
    struct thread_stack stack; // one that is running may have no frames
    // These are for the finder.
    struct blocked_thread blocked;
    struct mutex_wait mutex;
    const struct found_thread *reached_from;
};

// Its `stack` line.
static inline struct event found_thread_event(const struct found_thread *thread) {
    return (struct event){RECORD_STACK, thread->time, thread->pid, thread->tid,
                          .stack = {.thread_name = thread->status.name, .stack = &thread->stack}};
}

typedef VEC(struct found_thread *) found_threads;

struct stack_finder;

// What it finds lives as long as it does. `reader` may be NULL, and is not owned.
struct stack_finder *stack_finder_create(struct thread_reader *reader);
void stack_finder_destroy(struct stack_finder *finder);
DEFINE_GUARD(struct stack_finder *, stack_finder_destroy)

// NULL if the thread is gone. Asking again gives the same answer.
struct found_thread *stack_finder_find(struct stack_finder *finder, pid_t pid, pid_t tid);
// Finds the threads that hold the mutexes of those found so far, and marks the deadlocks.
void stack_finder_follow_holders(struct stack_finder *finder);

// In the order in which they were found.
const found_threads *stack_finder_threads(const struct stack_finder *finder);
// The found thread that holds the mutex for which this one waits, or NULL.
struct found_thread *stack_finder_holder(const struct stack_finder *finder,
                                         const struct found_thread *thread);
// Whether the thread is in a deadlock, and has the lowest id there. If so, appends the cycle.
bool stack_finder_describe_deadlock(const struct stack_finder *finder,
                                    const struct found_thread *thread, struct buf *out);
