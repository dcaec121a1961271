// The terminal, as a recording sees it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

struct progress {
    uint64_t calls, rate, lost, bytes; // `rate` is calls a second
    bool paused;
};

// Where a recording shows what is going on. Neither function may wait.
struct display {
    void *context;
    void (*progress)(void *context, const struct progress *progress);
    // Takes as much of the call tree's text as there is room for, and says how much that was.
    size_t (*tree)(void *context, struct slice text);
};
