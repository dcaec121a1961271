// Options of the commands that read stored runs.
#pragma once

#include "cli/arguments.h"
#include "report/walk.h"

extern const struct option_group filter_options;
MUST_USE struct error *filter_from_arguments(const struct arguments *arguments,
                                             struct filter_options *filter);

// Finds the run (the newest if `run` is NULL) by the location options, and applies the filters.
MUST_USE struct error *walk_from_arguments(const struct arguments *arguments, const char *run,
                                           struct walk **walk);
