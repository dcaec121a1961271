// Goroutines in groups of those that are alike: in one state, with one stack, from one `go`
// statement. Where a process was listed more than once, the groups are those of its latest listing.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "format/goroutine.h"
#include "query/walk.h"

enum {
    GROUP_EXAMPLES = 3
};

struct goroutine_group {
    struct goroutine_stack first; // its `id`, `call` and `tag` mean nothing
    uint64_t count;
    uint64_t first_count; // in the process's first listing
    uint64_t in_calls;    // how many are in a traced call
    uint64_t ids[GROUP_EXAMPLES];
    const char *tags[GROUP_EXAMPLES]; // the first few that differ, as JSON; then NULL
    bool more_tags;
    bool of_runtime; // such as the garbage collector's workers
    size_t index;    // in order of appearance
};

struct goroutine_listing {
    uint64_t pid, time, first_time;
    uint64_t count;
    VEC(struct goroutine_group *) groups;
    struct map by_hash;
};

// All zeros is empty.
struct goroutine_groups {
    VEC(struct goroutine_listing *) listings; // one for each process
    struct map by_pid;
    struct arena arena;
};

void goroutine_groups_deinit(struct goroutine_groups *groups);
// The goroutines of one listing have the same `time`. What is needed of this one is copied.
void goroutine_groups_add(struct goroutine_groups *groups, uint64_t pid, uint64_t time,
                          const struct goroutine_stack *goroutine);
// Takes every step of a walk.
void goroutine_groups_add_step(struct goroutine_groups *groups, const struct walk_step *step);
// Drops the groups that have emptied, and puts first those in traced calls, then the largest, and
// last the runtime's own.
void goroutine_groups_finish(struct goroutine_groups *groups);

// Appends a few lines for each of the first `most_groups`, and one for the rest. With SIZE_MAX they
// are all shown whole, the runtime's own groups and frames too. Returns whether any was left out.
bool goroutine_listing_describe(struct buf *out, const struct goroutine_listing *listing,
                                size_t most_groups);
