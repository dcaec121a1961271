// What a run's summary.json knows and its lines may not: the failures in parts that were deleted or
// never written, and why the record ends early. All zeros is empty.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/model.h"

struct run_summary {
    struct buf text;
    struct map unseen_calls;       // failures, by the id of their innermost call
    struct text_map fatal_threads; // the labels of the threads that were seen to get a signal
    VEC(const char *) missing;
    struct arena arena;
};

// It stays empty unless `path` is a run's directory with a summary that can be read.
void run_summary_load(struct run_summary *summary, const char *path);
void run_summary_deinit(struct run_summary *summary);

// Tell it of each failed call and each fatal signal that the record has.
void run_summary_see_failure(struct run_summary *summary, uint64_t call_id);
void run_summary_see_signal(struct run_summary *summary, const struct traced_thread *thread);
// Call after the last line. What it sets lives as long as the summary.
void run_summary_add_facts(struct run_summary *summary, struct run_facts *facts);
