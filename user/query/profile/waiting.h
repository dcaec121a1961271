// Time off the CPU, by cause, with the threads that were merely idle set apart. All zeros is empty.
#pragma once

#include "query/profile/profile.h"

// The waits of one kind at one place in the program. Times are nanoseconds.
struct wait_cause {
    const char *text; // "for a lock, in futex: pthread_mutex_lock < take (bank.c:12)"
    const struct profile_entry *heaviest;
    uint64_t time, count, longest, open;
    size_t thread_count, waker_count;
    // The thread that waited the longest and the one that ended the most waiting, or NULL.
    const struct traced_thread *thread, *waker;
    uint64_t thread_time, waker_time;
};

typedef VEC(struct wait_cause *) cause_list;

struct waiting {
    cause_list causes, idle; // each with the most time first
    uint64_t time;           // of `causes`
    size_t idle_threads;
    struct arena arena;
};

struct waiting_options {
    bool set_idle_apart;
    bool with_source; // without it, the text of a cause stays the same when lines move
};

void waiting_deinit(struct waiting *waiting);
// A thread is idle if it hardly ran, and hardly waited for a lock or the disk or under a tag. Where
// that is true of all threads, their waiting is all there is to tell, and none is set apart.
void waiting_find(struct waiting *waiting, const struct profile *profile,
                  struct waiting_options options);

// "for a lock, in futex", "for the disk, in fsync", "in read", "for a CPU"
void wait_describe_kind(struct buf *out, enum activity activity, const char *syscall,
                        const struct traced_stack *stack);
// The same and then the place, which is the text of its cause.
void wait_describe(struct buf *out, enum activity activity, const char *syscall,
                   const struct traced_stack *stack, bool with_source);
// "412 waits of 3 threads, the longest 20.1ms; 98% woken by thread 10.12 (auditor)"
void cause_describe_details(struct buf *out, const struct wait_cause *cause);
// "thread 10.11 (worker)", "thread 10.11 (worker) and 2 more"
void cause_describe_threads(struct buf *out, const struct wait_cause *cause);
// "; 98% woken by thread 10.12 (auditor)", or nothing
void cause_describe_waker(struct buf *out, const struct wait_cause *cause);

// For flame graphs and the like. A wait's last frame is a made-up one that says what it was.
static inline bool entry_counts_in(const struct profile_entry *entry, enum time_source source) {
    return entry->time && (entry->activity == ACTIVITY_RUNNING || source == TIME_ON_WALL);
}

// The real frames, or NULL.
const struct traced_stack *entry_frames(const struct profile_entry *entry);
// "[waiting for a lock, in futex]", "[no stack]"; false if the real frames say all.
bool entry_describe_leaf(struct buf *out, const struct profile_entry *entry);
