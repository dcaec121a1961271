// What `run` and `attach` have in common.
#pragma once

#include "cli/arguments.h"
#include "record/recorder.h"

extern const struct option_group recording_options, failure_options, record_file_options;

// `options` holds the command or the pid; the rest comes from the arguments.
MUST_USE struct error *record_from_arguments(const struct arguments *arguments,
                                             struct recorder_options options,
                                             struct recorder_result *result);
