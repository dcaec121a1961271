// What a list of runs says about each.
#pragma once

#include "store/catalog.h"

// What the run's files don't tell is NULL or -1.
struct overview {
    enum run_state state;
    uint64_t bytes;       // in its directory
    struct names command; // empty if unknown
    char *status;         // "ok" or "fail"
    int64_t exit_code, calls, failures, wall_ms;
};

// Reads the summary, or the first records if there is none; a damaged run gives what it can.
void overview_init(const struct stored_run *run, struct overview *overview);
void overview_deinit(struct overview *overview);
