// The file that a command will really run.
#pragma once

#include "base/path_search.h"

// The file that holds the code of the program at `path`: itself, or for a script its interpreter
// (also behind `/usr/bin/env`). The caller frees `*executable`.
MUST_USE struct error *program_executable(const char *path, char **executable);
