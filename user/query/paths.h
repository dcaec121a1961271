// Time by call path, over all threads: what flame graphs show. All zeros is empty.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/profile/profile.h"

struct path {
    // NULL for the root, and for the one path that stands for all beneath it past the limits.
    const struct traced_function *function;
    struct path *parent, *child, *sibling;
    uint32_t index, depth; // the root's depth is 0
    uint64_t calls;
    uint64_t self, total; // nanoseconds; `total` is set by `paths_finish`
};

struct paths {
    struct path root;
    VEC(struct path *) all; // but the root
    struct map by_step;
    struct text_map wait_frames; // made-up functions, by name
    struct arena arena;
};

// 0 for a call that ended unseen, since it was timed to when that was noticed.
uint64_t known_self_time(const struct traced_call *call);

void paths_deinit(struct paths *paths);
// Call for every step. Counts the self time of selected calls. It uses `call->user`.
void paths_add(struct paths *paths, const struct walk_step *step);
// Instead of the steps: the profile's samples, and for TIME_ON_WALL its waits, each of which ends
// in a frame that says what it was. `calls` stays 0.
void paths_add_profile(struct paths *paths, const struct profile *profile, enum time_source source);
// Works out the totals, and puts each path's children in order of name.
void paths_finish(struct paths *paths);

// Depth first from the root, which is not visited again, skipping paths with a total under `least`.
const struct path *path_next(const struct path *path, uint64_t least);
const char *path_label(const struct path *path);
