// The options that keep some calls out of the record.
#pragma once

#include "base/files.h"
#include "cli/arguments.h"
#include "sinks/sink.h"

extern const struct option_group keep_options;

MUST_USE struct error *keep_options_from_arguments(const struct arguments *arguments,
                                                   struct keep_options *options);

// Appends each such option that was given, as one would type it: `--where 'f:x>1'`.
void call_filters_describe(const struct arguments *arguments, struct names *texts);
