// The part of a walk that keeps the run's facts: its functions, threads and processes, and what the
// lines other than calls say.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/totals.h"

enum {
    RUN_INDEX_RECENT = 1024
};

// A name as its JSON text stood in a line, and the function or thread that it names.
struct cached_name {
    struct slice text;
    void *named;
};

// All zeros is an empty one.
struct run_index {
    struct run_facts facts;
    struct arena arena;
    struct buf scratch;
    struct text_map functions, threads; // by name and by label
    struct text_map async_functions;    // by label
    struct text_map outsiders;          // threads of other processes, by label
    struct text_map unprobed;           // by path
    struct text_map filters;            // a set of their texts
    struct map alternatives;            // by the first function's index, and `alt`
    struct map processes;               // by pid
    struct cached_name recent_functions[RUN_INDEX_RECENT], recent_threads[RUN_INDEX_RECENT];
    struct totals_index totals;
    uint64_t paused_since;
    bool has_async;
};

void run_index_deinit(struct run_index *run_index);
// Forgets the counts and times, and keeps the functions, threads and processes.
void run_index_restart(struct run_index *run_index);

// These add what they don't find.
struct traced_function *run_index_function(struct run_index *run_index, struct slice fn,
                                           uint32_t alt);
struct traced_thread *run_index_thread(struct run_index *run_index, struct slice th);
// For a thread that a line only mentions. It joins the run's threads if its process is the run's.
// NULL unless `th` is a string.
const struct traced_thread *run_index_other_thread(struct run_index *run_index, struct slice th);

static inline void run_index_add_time(struct run_index *run_index, uint64_t time) {
    // A time of 0 means none. Subtracting one wraps it round, so that it compares as the latest.
    if (time - 1 < run_index->facts.first_time - 1)
        run_index->facts.first_time = time;
    if (time > run_index->facts.last_time)
        run_index->facts.last_time = time;
}

// Whether this `meta` line begins another run, not a later part of this one.
bool run_index_is_new_run(struct run_index *run_index, const struct record *meta);
// Takes a line that is not part of a call. Returns whether lines are missing just before it.
bool run_index_add_line(struct run_index *run_index, const struct record *record);
// Call after the last line of each run, with the time at which it ended.
void run_index_end_run(struct run_index *run_index, uint64_t time, bool is_last);
