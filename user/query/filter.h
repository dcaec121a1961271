// Which calls a question is about. All zeros selects every call.
#pragma once

#include "base/error.h"
#include "query/model.h"

enum outcome_filter {
    ANY_OUTCOME,
    ONLY_RESULT,
    ONLY_RAISED,
    ONLY_FAILED,
    ONLY_UNKNOWN,
};

// Which time a flame graph or a profile shows.
enum time_source {
    TIME_OF_RUN, // that of its calls, or of its samples if it has no calls
    TIME_ON_CPU,
    TIME_ON_WALL, // samples and waits
};

struct filter_options {
    struct strings functions;            // any one will do
    const char *contains, *thread, *tag; // or NULL
    bool regex;                          // `functions` and `contains` are regular expressions
    enum outcome_filter outcome;
    uint64_t min_duration;
    const char *since, *until; // an ISO 8601 time, or a TIME after the run's start; or NULL
    enum time_source samples;
    bool polls; // each poll of a future is a call of its own
};

struct filter;

// The options' strings outlive the filter.
MUST_USE struct error *filter_create(const struct filter_options *options, struct filter **filter);
void filter_destroy(struct filter *filter);
DEFINE_GUARD(struct filter *, filter_destroy)

bool filter_selects_all(const struct filter *filter);
bool filter_has_window(const struct filter *filter);
// Whether it judges a call by its function alone, and if so its verdict.
bool filter_is_by_function(const struct filter *filter);
bool filter_selects_function(struct filter *filter, const struct traced_function *function);
// For a call that has ended or is in flight. `origin` is when the run began.
bool filter_selects_call(struct filter *filter, const struct traced_call *call, uint64_t origin);
// For any other line, by the time, thread and tag that it has. `thread` may be NULL.
bool filter_selects_line(struct filter *filter, const struct record *record,
                         const struct traced_thread *thread, uint64_t origin);
// Whether a mark passes the filters on calls by its own name and values. One that does not may
// still belong to a call that does.
bool filter_selects_mark(struct filter *filter, const struct record *mark);

// Whether any filter needs a call to judge by: its function, values, outcome or duration.
bool filter_judges_calls(const struct filter *filter);
// By its time, thread and tag. Cuts a wait to the window.
bool filter_selects_sample(struct filter *filter, struct sample *sample,
                           const struct traced_thread *thread, uint64_t origin);
// Whether a stack passes the filters on calls by the names in it. A sample whose stack does not may
// still be in a call that does.
bool filter_selects_stack(struct filter *filter, const struct traced_stack *stack);
