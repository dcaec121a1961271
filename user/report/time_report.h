// Where a run's time went, and what to trace next. The text and HTML reports lead with this. All
// zeros is empty.
#pragma once

#include "query/profile/hotspots.h"
#include "query/profile/waiting.h"

struct time_report {
    struct profile profile;
    struct hotspots hotspots;
    struct waiting waiting;
    bool crashed;           // then time is not what the user came for
    struct buf command;     // of `tracer run`, as a JSON array; empty after an attach
    VEC(uint64_t) attached; // pids; those that were named come before their descendants
};

void time_report_deinit(struct time_report *report);
// Takes every step of a walk for which `profile_begin` was called.
void time_report_add(struct time_report *report, const struct walk_step *step);
// Call after the last step. It may take the walk round again.
MUST_USE struct error *time_report_finish(struct time_report *report, struct walk *walk);

// "thread 10.12 (parser) 93%, thread 10.10 (shop) 7%"; nothing if the run has only one thread.
void time_report_describe_threads(struct buf *out, const struct time_report *report);
// "main > serve > run_query", the calls that most of the CPU time is under; or nothing.
void time_report_describe_hot_path(struct buf *out, const struct time_report *report);
// The shell command that would trace the functions with the most time; or nothing.
void time_report_describe_next_command(struct buf *out, const struct time_report *report,
                                       const struct run_facts *facts);
