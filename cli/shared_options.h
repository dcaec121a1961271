// Options that several commands have.
#pragma once

#include "cli/arguments.h"
#include "plan/planner.h"
#include "store/run.h"

// --data-root, --cluster, --node, --log-dir and --debug-dir
extern const struct option_group location_options;
MUST_USE struct error *location_from_arguments(const struct arguments *arguments,
                                               struct location *location);

// Which functions are probed and how; and which of their values are read.
extern const struct option_group selection_options, value_options;
// Fills in what those two groups say, and leaves the rest of `options` alone.
MUST_USE struct error *plan_options_from_arguments(const struct arguments *arguments,
                                                   struct plan_options *options);
// --pid, which must have been given.
MUST_USE struct error *parse_pid(const char *text, pid_t *pid);
