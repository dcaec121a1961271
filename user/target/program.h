// The file that a command will really run.
#pragma once

#include "base/error.h"

// Finds `command` as execvp would. An error's errno is ENOENT if there is no such file, and EACCES
// if it can't be executed. The caller frees `*path`.
MUST_USE struct error *program_find(const char *command, char **path);

// The file that holds the code of the program at `path`: itself, or for a script its interpreter
// (also behind `/usr/bin/env`). The caller frees `*executable`.
MUST_USE struct error *program_executable(const char *path, char **executable);
