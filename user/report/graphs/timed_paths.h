// The call paths that flame graphs and profiles show: of calls or of samples, as --samples says.
// All zeros is empty.
#pragma once

#include "query/paths.h"

struct timed_paths {
    enum time_source source; // TIME_OF_RUN if they are of calls
    struct paths paths;
    struct profile profile; // what they were made of, unless they are of calls
};

void timed_paths_deinit(struct timed_paths *timed);
// Takes a whole walk.
MUST_USE struct error *timed_paths_collect(struct timed_paths *timed, struct walk *walk);
