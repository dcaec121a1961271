// Lays calls out on tracks where they nest properly, as timelines require. A thread, goroutine or
// outermost future has a track; stacks that interleave on it, such as fibers', get further ones.
// All zeros is empty.
#pragma once

#include "base/map.h"
#include "query/walk.h"

struct track {
    size_t index;
    struct track_group *group;
    size_t place; // 0 for a group's first track
    bool used;    // for whoever draws
    uint64_t last_time;
    VEC(struct open_call) open; // outermost first
};

// The tracks of a thread, of a goroutine or future, or of those past a process's first few hundred.
struct track_group {
    const struct traced_process *process;
    const struct traced_thread *thread; // NULL for goroutines and futures
    uint64_t number;                    // of the one of those that has the group to itself; or 0
    bool of_futures;
    struct track *first;
    size_t count;
    VEC(struct track *) idle; // those after the first that have no open call
};

struct tracks {
    VEC(struct track *) all; // by index
    VEC(struct track_group *) groups;
    struct map by_thread, routines_by_process;
};

// Where a call is drawn. Times that tie, or that a coarse clock made overlap, are moved apart just
// enough for a viewer's floating-point sums to nest.
struct placement {
    struct track *track;
    size_t level;
    uint64_t start, duration;
};

void tracks_deinit(struct tracks *tracks);

// Call these for every entry and exit, selected or not. They use `call->user`.
void tracks_enter(struct tracks *tracks, struct traced_call *call);
struct placement tracks_exit(struct tracks *tracks, struct traced_call *call);
// For a line that has a thread.
struct placement tracks_place_line(struct tracks *tracks, const struct walk_step *step);

// "worker", "worker (stack 2)", "goroutine 7"
void track_add_name(struct buf *out, const struct track *track);
