// The part of an HTML report that is about the whole run, however many calls its timeline leaves
// out.
#pragma once

#include "query/outliers.h"
#include "query/paths.h"
#include "query/stats.h"
#include "report/findings.h"
#include "report/time_report.h"

struct html_event {
    uint64_t time, duration;
    bool fatal;
    const char *text, *thread; // `thread` may be NULL
    uint64_t more_muted;       // functions that were muted along with the one that it names
};

struct html_summary {
    uint64_t start, end; // of all that is drawn, on the wall clock
    uint64_t origin;     // the run's start, from which the axis counts as --since does
    uint64_t calls, open, failed;
    struct stats stats;
    struct paths paths;
    struct findings findings;
    struct outliers outliers;
    struct time_report time;
    size_t muted; // 1 + the index of the latest event that is a muting, or 0
    VEC(struct html_event) events;
    size_t pause;        // 1 + the index of the event of a pause that is going on, or 0
    uint64_t window_end; // of the flight recorder's latest window, or 0
    const char *command;
    bool has_status;
    int64_t status;
    struct arena arena;
};

void html_summary_init(struct html_summary *summary);
void html_summary_deinit(struct html_summary *summary);
// Call for every step. It uses `call->user`.
void html_summary_add(struct html_summary *summary, const struct walk_step *step);
void html_summary_finish(struct html_summary *summary, const struct run_facts *facts);

// As members of the JSON object that is open.
void html_summary_put(struct buf *out, const struct html_summary *summary,
                      const struct run_facts *facts);
