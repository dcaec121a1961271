// Where runs are kept, and the names of what is kept there.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/files.h"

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
// Names every snapshot that the run wrote or refers to.
#define RUN_SNAPSHOT_LIST "snapshots.txt"

// "20261225T084126Z-9f3c01ab"
#define RUN_ID_LENGTH 25

bool is_run_id(const char *text);

// The directories of a location.
enum area {
    AREA_RUNS, // where a new run goes: the log dir if there is one, else AREA_NODE_RUNS
    AREA_NODE_RUNS,
    AREA_NODE_SNAPSHOTS,
    AREA_CACHE,
    AREA_TRACES,
    AREA_GRAPHS,
    // These two need a debug dir. Runs of any data root can share it, so each that does leaves a
    // file in the second, named by its id, that holds the path of its directory.
    AREA_DEBUG_SNAPSHOTS,
    AREA_DEBUG_USERS,
};

NEVER_NULL char *area_path(const struct location *location, enum area area);
// If it does not exist, succeeds and leaves `directory` as none.
MUST_USE struct error *area_open(const struct location *location, enum area area,
                                 struct directory *directory);
// `made` is as for `directory_make`.
MUST_USE struct error *area_make(const struct location *location, enum area area,
                                 struct names *made, struct directory *directory);

// Short text held by value.
struct file_name {
    char text[64];
};

// A run's entry in AREA_TRACES, and in AREA_GRAPHS.
struct file_name trace_link_name(const char *id);
struct file_name graph_name(const char *id);
// "calls.000001.jsonl", with ".zst" if it is compressed.
struct file_name closed_part_name(uint64_t part, bool compressed);
