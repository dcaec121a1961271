// Where a run's threads stand: crashes, deadlocks, the calls that never returned, the calls that
// --hang-after named, and the stacks taken at attach. The text and HTML reports lead with these.
#pragma once

#include "base/arena.h"
#include "query/lanes.h"
#include "query/walk.h"

// The traced call that a frame is.
struct frame_call {
    uint64_t serial;
    const char *text; // its name and arguments; NULL if the record has no such call
};

// What a `stack`, `hang` or `signal` line says of a thread. The slices are JSON values, and may be
// absent.
struct place {
    struct slice syscall, frames, cut;
    bool running;
    struct slice mutex, mutex_name;     // that it waits for
    const struct traced_thread *holder; // of that mutex, or NULL
    bool holder_exited;
    struct frame_call **calls; // NULL, or for each frame its call or NULL
};

// A fatal signal with its stack.
struct crash {
    const struct traced_thread *thread;
    const char *signal, *address; // the address may be NULL
    const struct place *place;
};

// Where a thread was last seen.
struct sighting {
    const struct traced_thread *thread;
    const struct place *place;
    uint64_t time;
    bool selected, deadlocked;
    bool confirmed; // the recorder found it to be in a deadlock
    bool outdated;  // the thread has run since
    size_t visit;   // for the search of cycles
};

// Threads that each wait for a mutex that the next one holds, and the last for the first's.
struct deadlock {
    VEC(const struct sighting *) threads;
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

// Threads that `stack` lines last showed in the same place, but for those in a deadlock.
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

    VEC(struct crash) crashes;
    uint64_t crash_count;
    VEC(struct deadlock) deadlocks;
    VEC(struct open_lane) open;
    uint64_t open_calls;
    VEC(struct stack_group *) stacks;
    bool stacks_after_hang; // some are not from the attach
    VEC(struct found_call) ended_hangs;
    uint64_t ended_hang_count;

    struct lanes lanes;
    struct map signals;             // names, by thread index
    struct map hangs;               // places, by the call's serial
    bool has_hangs, has_lost_mutex; // a mutex is lost when its holder exits
    VEC(struct sighting *) sightings;
    struct map latest_stacks, latest_sightings; // by thread index
    struct map frame_calls;                     // those whose exit is yet to come, by id
    struct text_map places_by_text;
    struct arena arena;
};

void findings_deinit(struct findings *findings);
// Takes every step of a walk.
void findings_add(struct findings *findings, const struct walk_step *step);
// Puts what is most urgent first: of the lanes a crash, then a hang, then the longest wait; of the
// stacks those that wait for a lock, then those that run.
void findings_finish(struct findings *findings);

// Where the lane is blocked, or NULL. Only the innermost call's `hang` line still holds: if an
// outer call was blocked, the thread has gone on to make calls since.
const struct place *open_lane_place(const struct open_lane *open);

// "blocked in futex: pthread_mutex_lock < take (bank.c:12) < …"; returns whether frames were left
// out.
bool place_describe(struct buf *out, const struct place *place, size_t most_frames);
// "waits for mutex accounts (0x4040), held by thread 10.12 (teller)"; false if it waits for none.
bool place_describe_mutex(struct buf *out, const struct place *place);
// "take (bank.c:12)". `whole` keeps long names, and gives the file of a frame that has no source.
void place_describe_frame(struct buf *out, struct slice frame, bool whole);
// The same, whole, for the frame of that number; with its arguments if it is a traced call.
void place_describe_frame_call(struct buf *out, const struct place *place, struct slice frame,
                               size_t number);

// "Where threads were at attach"
const char *findings_stacks_title(const struct findings *findings);
// Whether something crashed or is stuck, which then matters more than where the time went.
bool findings_are_urgent(const struct findings *findings);
