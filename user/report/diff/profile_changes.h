// How the time in two runs' samples and waits differs. Index 0 is run A, and 1 is run B. All zeros
// is empty.
#pragma once

#include "query/profile/profile.h"
#include "report/output.h"

// A function's own time on a CPU, or a cause of waiting.
struct profile_change {
    const char *name;
    bool is_wait;
    bool busy; // a thread that was not idle had this wait
    uint64_t time[2], samples[2];
};

struct profile_changes {
    bool sampled[2];
    uint64_t running[2], waiting[2];  // nanoseconds; idle threads are left out
    VEC(struct profile_change *) all; // the largest growth first, and the largest saving last
    struct text_map by_name;
    struct arena arena;
};

void profile_changes_deinit(struct profile_changes *changes);
// Both walks have ended, and may rewind. Keeps the changes that are too large to be chance.
MUST_USE struct error *profile_changes_find(struct profile_changes *changes,
                                            struct walk *const walks[2]);

// These add nothing if neither run has samples.
void profile_changes_print(const struct profile_changes *changes, struct output *out);
// As a member of the JSON object that is open.
void profile_changes_put(const struct profile_changes *changes, struct buf *out);
