// The report formats.
#pragma once

#include "query/walk.h"
#include "report/output.h"

// Takes a walk from its first step to its last, and returns its failure if it has one. The caller
// finishes the output.
typedef struct error *report_format(struct walk *walk, struct output *out);

MUST_USE report_format report_text, report_tree, report_graph, report_csv, report_tags,
    report_stacks, report_callers, report_processes;
MUST_USE report_format report_chrome, report_html, report_flame, report_folded, report_dot,
    report_otlp, report_pprof;

// Writes a report on all the calls at `path` to a descriptor, which errors call `name`.
MUST_USE struct error *report_write(report_format *format, const char *path, int fd,
                                    const char *name, const struct notices *notices);
