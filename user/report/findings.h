// Where a run's threads stand: the calls that never returned, fatal signals, the calls that
// --hang-after named, and the stacks taken at attach. The text and HTML reports lead with these.
#pragma once

#include "base/arena.h"
#include "query/lanes.h"
#include "query/walk.h"

// What a `stack` or `hang` line says of a thread. Both are JSON values, and may be absent.
struct place {
    struct slice syscall, frames;
};

struct found_call {
    uint64_t serial, duration;
    const struct traced_function *function;
    const char *text;         // the call and its reference
    const struct place *hang; // NULL unless --hang-after named it
};

// A lane with calls that never returned.
struct open_lane {
    const struct lane *lane;
    VEC(struct found_call) calls; // the innermost ones, innermost first
    uint64_t count;
    const char *signal; // or NULL
    bool hung;          // --hang-after named any of its calls
};

// Threads that were in the same place at attach.
struct stack_group {
    const struct place *place;
    VEC(const struct traced_thread *) threads;
    size_t index; // in order of appearance
    bool waits_for_lock;
};

// To begin, set the first two members and leave the rest zero.
struct findings {
    size_t most_calls; // that are kept of each lane, and of the hangs that ended
    size_t width;      // of a call's text

    VEC(struct open_lane) open;
    uint64_t open_calls;
    VEC(struct stack_group *) stacks;
    VEC(struct found_call) ended_hangs;
    uint64_t ended_hang_count;

    struct lanes lanes;
    struct map signals; // names, by thread index
    struct map hangs;   // places, by the call's serial
    struct text_map stacks_by_text;
    struct arena arena;
};

void findings_deinit(struct findings *findings);
// Takes every step of a walk.
void findings_add(struct findings *findings, const struct walk_step *step);
// Puts what is most urgent first: of the lanes a crash, then a hang, then the longest wait; of the
// stacks those that wait for a lock.
void findings_finish(struct findings *findings);

// Where the lane is blocked, or NULL. Only the innermost call's `hang` line still holds: if an
// outer call was blocked, the thread has gone on to make calls since.
const struct place *open_lane_place(const struct open_lane *open);

// "blocked in futex: pthread_mutex_lock < take (bank.c:12) < …"; returns whether frames were left
// out.
bool place_describe(struct buf *out, const struct place *place, size_t most_frames);
// "take (bank.c:12)". `whole` keeps long names, and gives the file of a frame that has no source.
void place_describe_frame(struct buf *out, struct slice frame, bool whole);
