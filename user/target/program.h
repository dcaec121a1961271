// The file that a command will really run.
#pragma once

#include "base/path_search.h"
#include "base/vec.h"

// The file that holds the code of the program at `path`: itself, or for a script its interpreter
// (also behind `/usr/bin/env`). The caller frees `*executable`.
MUST_USE struct error *program_executable(const char *path, char **executable);

// The program that the dynamic loader runs when it is itself the command, as in
// `ld.so --library-path lib ./app`; or NULL if it is given none. `words` start with the loader.
const char *program_given_to_loader(struct strings words);
