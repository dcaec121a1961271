// Options of the commands that read stored runs.
#pragma once

#include "cli/arguments.h"
#include "report/formats.h"

#define RUN_OPERAND_HELP                                                                           \
    "RUN is a run's id or a prefix of it, its directory, a file of records, or - for standard "    \
    "input; the default is the newest run. Only its files are read, so this needs no root and no " \
    "binary, and works while the run records."

extern const struct option_group filter_options;

// Finds the run (the newest if `run` is NULL) by the location options, and applies the filters.
MUST_USE struct error *walk_from_arguments(const struct arguments *arguments, const char *run,
                                           struct walk **walk);
// Writes a report on the run that the first operand names, to --output if the command has that.
MUST_USE struct error *report_from_arguments(const struct arguments *arguments,
                                             report_format *format);
