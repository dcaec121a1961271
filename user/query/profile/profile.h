// The selected samples and waits of a run, added up. All zeros is empty. It refers to what its walk
// owns.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/walk.h"

// Like samples or waits. Times are nanoseconds.
struct profile_entry {
    enum activity activity;
    const struct traced_stack *stack; // or NULL
    uint64_t time, count;
    bool cut; // a sample's stack lacks its outer frames
    // The rest are for waits, and may be NULL.
    const char *syscall;
    const struct traced_thread *thread, *waker;
    uint64_t longest; // of those that were recorded one by one
    uint64_t open;    // the time of those that had not ended
};

struct thread_time {
    const struct traced_thread *thread;
    uint64_t time[ACTIVITIES];
    uint64_t tagged; // of all that, the time under a tag
};

struct profile {
    VEC(struct profile_entry *) entries;
    VEC(struct thread_time *) threads;
    uint64_t time[ACTIVITIES];
    uint64_t samples, cut_samples; // on a CPU; and those whose stack lacks its outer frames
    bool undecided;                // some samples pass the filters only if their calls do

    struct map running, by_thread; // by the index of the stack, and of the thread
    struct text_map waits;
    struct arena arena;
};

void profile_deinit(struct profile *profile);

// The filters judge a call at its end, so its samples may take a second pass. Call the first of
// these before any step, the second for every step, and the third after the last.
MUST_USE struct error *profile_begin(struct walk *walk);
void profile_add(struct profile *profile, const struct walk_step *step);
MUST_USE struct error *profile_finish(struct profile *profile, struct walk *walk);
// Adds the sample or wait of this step, selected or not.
void profile_add_sample(struct profile *profile, const struct walk_step *step);
// Rewinds a walk that has ended, and takes it to its end again.
MUST_USE struct error *profile_read_again(struct profile *profile, struct walk *walk);

static inline uint64_t time_waiting(const uint64_t time[ACTIVITIES]) {
    return time[ACTIVITY_SLEEP] + time[ACTIVITY_DISK] + time[ACTIVITY_QUEUED];
}

// From 0 to 100.
static inline double percent_of(uint64_t part, uint64_t whole) {
    return whole ? 100 * (double)part / (double)whole : 0;
}
