// The part of a walk that keeps the run's facts: its functions, threads and processes, and what the
// lines other than calls say.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/model.h"

enum {
    CENSUS_RECENT = 1024
};

// A JSON value as it was spelled in a line, and what it names.
struct spelling {
    struct slice text;
    void *named;
};

// All zeros is an empty one.
struct census {
    struct run_facts facts;
    struct arena arena;
    struct buf scratch;
    struct text_map functions, threads; // by name and by label
    struct map alternatives;            // by the first function's index, and `alt`
    struct map processes;               // by pid
    struct spelling recent_functions[CENSUS_RECENT], recent_threads[CENSUS_RECENT];
    uint64_t paused_since;
};

void census_deinit(struct census *census);
// Forgets the counts and times, and keeps the functions, threads and processes.
void census_restart(struct census *census);

// These add what they don't find.
struct traced_function *census_function(struct census *census, struct slice fn, uint32_t alt);
struct traced_thread *census_thread(struct census *census, struct slice th);

static inline void census_add_time(struct census *census, uint64_t time) {
    // Subtracting one puts 0, which means no time, after every other.
    if (time - 1 < census->facts.first_time - 1)
        census->facts.first_time = time;
    if (time > census->facts.last_time)
        census->facts.last_time = time;
}

// Whether this `meta` line begins another run, not a later part of this one.
bool census_is_new_run(struct census *census, const struct record *meta);
// Takes a line that is not part of a call. Returns whether lines are missing just before it.
bool census_add_line(struct census *census, const struct record *record);
// Call after the last line of each run, with the time at which it ended.
void census_end_run(struct census *census, uint64_t time);
