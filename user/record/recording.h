// The parts of a recording that is under way, for the loop and the summary to look at. Each part
// keeps its own state; recorder.c makes and destroys them.
#pragma once

#include "record/drain.h"
#include "record/recorder.h"

struct recording {
    const struct recorder_options *options;
    const struct notices *notices; // to the log, and on to the user
    struct run *run;
    struct probes *probes;
    struct follower *follower;
    struct pipeline *pipeline;
    struct processes *processes;
    struct captures *captures;
    struct drain *drain;
    uint64_t started;
    uint64_t deadline; // for --duration, or 0
};
