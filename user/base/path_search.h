// Finds the file that a command stands for.
#pragma once

#include "base/error.h"

// Finds `command` as execvp would. An error's errno is ENOENT if there is no such file, and EACCES
// if it can't be executed. The caller frees `*path`.
MUST_USE struct error *program_find(const char *command, char **path);
