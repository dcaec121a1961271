// Where runs are kept, and the names of what is kept there.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct location {
    const char *data_root, *cluster;
    uint64_t node;
    const char *log_dir, *debug_dir; // or NULL
};

// In a run's directory.
#define RUN_RECORDS "calls.jsonl"
#define RUN_CHROME "trace.json"
#define RUN_SUMMARY "summary.json"
#define RUN_CONTROL "control"
// Starts with the time at which the run began. The recorder holds a lock on it.
#define RUN_LOG "log"

// In a cluster's directory.
#define HOST_TRACES "__host__/trace"
#define HOST_GRAPHS "__host__/graphs"

// "20261225T084126Z-9f3c01ab"
#define RUN_ID_LENGTH 25

bool is_run_id(const char *text);
