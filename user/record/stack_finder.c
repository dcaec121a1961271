#include "record/stack_finder.h"

#include <sched.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "sinks/stack_text.h"
#include "target/mutexes.h"

enum {
    MOST_TRIES = 24, // for a thread that keeps running on
    TRIES_FOR_WHOLE_STACK = 4,
};

struct stack_finder {
    struct thread_reader *reader;
    struct unwinder *unwinder;
    struct mutex_finder *mutexes;
    found_threads threads;
    struct map by_tid;
    struct arena arena;
};

struct stack_finder *stack_finder_create(struct thread_reader *reader) {
    struct stack_finder *finder = NEW(struct stack_finder);
    finder->reader = reader;
    finder->unwinder = unwinder_create();
    finder->mutexes = mutex_finder_create();
    return finder;
}

void stack_finder_destroy(struct stack_finder *finder) {
    if (!finder)
        return;
    unwinder_destroy(finder->unwinder);
    mutex_finder_destroy(finder->mutexes);
    vec_deinit(&finder->threads);
    map_deinit(&finder->by_tid);
    arena_deinit(&finder->arena);
    free(finder);
}

// ---- One thread ----

static bool find_blocked(struct stack_finder *finder, struct found_thread *thread) {
    if (!blocked_thread_read(thread->tid, &thread->blocked) ||
        !unwinder_unwind(finder->unwinder, thread->pid, thread->tid,
                         thread_reader_read(finder->reader, thread->tid), &thread->stack))
        return false;
    if (mutex_finder_find(finder->mutexes, thread->pid, thread->tid, &thread->blocked,
                          &thread->stack, &thread->mutex) &&
        blocked_thread_stayed(thread->tid, &thread->blocked))
        thread->stack.mutex = &thread->mutex;
    return true;
}

// The kernel has a thread's registers only while it is off its CPU. So this thread takes its turn
// on that CPU, which to the other is an ordinary preemption.
static bool take_cpu(struct thread_turn turn) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(turn.cpu, &only);
    // Behind a real-time thread, that turn might never come.
    return !turn.realtime && sched_setaffinity(0, sizeof only, &only) == 0;
}

// False if the thread got to run meanwhile. Reading a file for the first time takes that long.
static bool try_running(struct stack_finder *finder, const struct found_thread *thread,
                        struct thread_stack *stack) {
    struct thread_reader *reader = finder->reader;
    const struct thread_state *state = thread_reader_read(reader, thread->tid);
    if (state && thread_reader_turn(reader).on_cpu && take_cpu(thread_reader_turn(reader)))
        state = thread_reader_read(reader, thread->tid);
    if (!state)
        return false;
    struct thread_turn before = thread_reader_turn(reader);
    if (before.on_cpu || !before.runnable ||
        !unwinder_unwind_state(finder->unwinder, thread->pid, state, stack) ||
        !thread_reader_read(reader, thread->tid))
        return false;
    struct thread_turn after = thread_reader_turn(reader);
    return !after.on_cpu && after.switches == before.switches;
}

static void find_stack(struct stack_finder *finder, struct found_thread *thread) {
    unsigned cut_stacks = 0;
    for (unsigned tries = 0; tries < MOST_TRIES && cut_stacks < TRIES_FOR_WHOLE_STACK; tries++) {
        struct thread_stack stack;
        if (find_blocked(finder, thread))
            return;
        if (!try_running(finder, thread, &stack))
            continue;
        thread->stack = stack;
        if (!stack.cut)
            break;
        // It may have been in the middle of a probe, so let it move on.
        cut_stacks++;
        usleep(1);
    }
    thread->stack.running = true;
    if (!thread->stack.frame_count)
        thread->stack.cut = "it did not leave its CPU for long enough";
}

struct found_thread *stack_finder_find(struct stack_finder *finder, pid_t pid, pid_t tid) {
    struct found_thread *thread = map_get(&finder->by_tid, tid);
    if (thread)
        return thread;
    thread = ARENA_NEW(&finder->arena, struct found_thread);
    *thread = (struct found_thread){.pid = pid, .tid = tid, .time = clock_monotonic()};
    cpu_set_t own_cpus;
    bool has_cpus = sched_getaffinity(0, sizeof own_cpus, &own_cpus) == 0;
    find_stack(finder, thread);
    if (has_cpus)
        sched_setaffinity(0, sizeof own_cpus, &own_cpus);
    if (!procfs_status(tid, &thread->status) || thread->status.process != pid ||
        strchr("ZX", thread->status.state))
        return NULL;
    // /proc shows nothing of a thread that this user may not look into.
    if (!thread->stack.frame_count && thread->status.state != 'R')
        return NULL;
    map_put(&finder->by_tid, tid, thread);
    VEC_PUSH(&finder->threads, thread);
    return thread;
}

const found_threads *stack_finder_threads(const struct stack_finder *finder) {
    return &finder->threads;
}

// ---- Deadlocks ----

struct found_thread *stack_finder_holder(const struct stack_finder *finder,
                                         const struct found_thread *thread) {
    return thread->stack.mutex ? map_get(&finder->by_tid, thread->mutex.holder_tid) : NULL;
}

static bool still_waits(struct stack_finder *finder, const struct found_thread *thread) {
    struct mutex_wait now;
    return mutex_finder_find(finder->mutexes, thread->pid, thread->tid, &thread->blocked,
                             &thread->stack, &now) &&
           now.holder_tid == thread->mutex.holder_tid && !now.timed &&
           blocked_thread_stayed(thread->tid, &thread->blocked);
}

// The threads were looked at one after another, so a cycle counts only if none has moved since.
static void confirm_cycle(struct stack_finder *finder, struct found_thread *start) {
    struct found_thread *thread = start;
    do {
        if (!still_waits(finder, thread))
            return;
    } while ((thread = stack_finder_holder(finder, thread)) != start);
    do
        thread->mutex.deadlock = true;
    while ((thread = stack_finder_holder(finder, thread)) != start);
}

void stack_finder_follow_holders(struct stack_finder *finder) {
    // The list grows meanwhile. A holder in another process may not be traced, and is left alone.
    for (size_t i = 0; i < finder->threads.count; i++) {
        const struct found_thread *thread = finder->threads.items[i];
        if (thread->stack.mutex && (pid_t)thread->mutex.holder_pid == thread->pid)
            stack_finder_find(finder, thread->pid, (pid_t)thread->mutex.holder_tid);
    }
    VEC_FOREACH (start, &finder->threads) {
        if ((*start)->reached_from)
            continue;
        struct found_thread *thread = *start;
        for (; thread && !thread->reached_from; thread = stack_finder_holder(finder, thread))
            thread->reached_from = *start;
        if (thread && thread->reached_from == *start)
            confirm_cycle(finder, thread);
    }
}

bool stack_finder_describe_deadlock(const struct stack_finder *finder,
                                    const struct found_thread *thread, struct buf *out) {
    if (!thread->stack.mutex || !thread->mutex.deadlock)
        return false;
    size_t count = 0;
    const struct found_thread *each = thread;
    do {
        if (each->tid < thread->tid)
            return false;
        count++;
    } while ((each = stack_finder_holder(finder, each)) != thread);
    if (count == 1)
        buf_add_text(out, "deadlock: a thread waits for a mutex that it holds itself");
    else
        buf_printf(out, "deadlock: %zu threads wait for each other", count);
    for (; count--; each = stack_finder_holder(finder, each)) {
        buf_printf(out, "\n  thread %d.%d (", each->pid, each->tid);
        text_add_printable(out, slice_of(each->status.name));
        buf_add_text(out, ") waits for ");
        mutex_describe(out, &each->mutex);
    }
    return true;
}
