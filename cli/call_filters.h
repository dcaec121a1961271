// The options that keep some calls out of the record, as the record states them.
#pragma once

#include "base/files.h"
#include "cli/arguments.h"

// Appends each such option that was given, as one would type it: `--where 'f:x>1'`.
void call_filters_describe(const struct arguments *arguments, struct names *texts);
