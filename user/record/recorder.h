// One recording, from its start to its last file.
#pragma once

#include <sys/types.h>

#include "plan/planner.h"
#include "record/pipeline.h"
#include "target/scope.h"

struct recorder_options {
    struct strings command; // the program to start, followed by a NULL; or none
    struct scope *scope;    // the processes to attach to, which `record` resolves; or NULL
    uint64_t duration;      // 0 is no limit
    const struct identity *owner, *user; // of the files, and of the program

    struct location location;
    struct plan_options plan;
    struct pipeline_options pipeline;
    uint64_t ring_size;
    unsigned sample_hz;  // 0 is no sampling
    uint64_t hang_after; // 0 is never
    double max_overhead; // a share of the traced threads' CPU time; 0 is no limit
    bool follow, debuginfod, paused, capture_output, chrome, print_graph;

    const struct notices *notices;
};

struct recorder_result {
    int exit_code;   // of the program that was started: 128+N after signal N
    int start_errno; // why it could not be started, if that is the error
};

// Takes over the process's signals and raises its limits. After a failed start there is no process
// and no run. After any later error, the program has still run to its end.
MUST_USE struct error *record(const struct recorder_options *options,
                              struct recorder_result *result);
