// The answers of `trace` and `trace-stats`, as JSON. Each takes a walk from start to end.
#pragma once

#include "report/formats.h"

struct trace_options {
    uint64_t limit;     // 0 is no limit
    uint64_t tail;      // only the last so many matches; 0 is all
    const char *cursor; // an earlier answer's `next_cursor`, or NULL
    bool stable;
};

MUST_USE struct error *report_trace(struct walk *walk, const struct trace_options *options,
                                    struct output *out);
MUST_USE report_format report_trace_stats;
