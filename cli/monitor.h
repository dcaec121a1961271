// What a recording shows on standard error while it runs: notices, the live tree, and on a terminal
// a status line.
#pragma once

#include <pthread.h>

#include "base/notice.h"
#include "sinks/display.h"

struct monitor {
    struct notices notices;
    struct display display;
    // Notices come from a thread that may wait for standard error. While it does, the display
    // shows nothing.
    pthread_mutex_t lock;
    bool quiet;
    bool status_wanted;
    bool shares_terminal; // the program writes to it too
    unsigned updates;
    char status[128]; // what the status line shows; empty if it is not there
};

// The monitor may not move afterwards.
void monitor_init(bool quiet, bool starts_program, struct monitor *monitor);
// Takes the status line away.
void monitor_deinit(struct monitor *monitor);
