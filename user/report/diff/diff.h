// The answer of `diff`.
#pragma once

#include "query/walk.h"
#include "report/output.h"

struct diff_options {
    bool json, timing;
    uint64_t limit;         // of the differences shown; 0 shows all
    struct strings ignored; // names or globs of parameters and members
};

// Takes both walks from start to end. Timing alone never makes runs differ.
MUST_USE struct error *report_diff(struct walk *a, struct walk *b,
                                   const struct diff_options *options, struct output *out,
                                   bool *differ);
