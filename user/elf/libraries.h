// The files that a program will start with, found as the loader finds them but without running it.
#pragma once

#include "base/vec.h"
#include "elf/object.h"

typedef VEC(char *) path_list;

// Appends the program's loader and the libraries that it needs, directly or not, in load order, as
// paths that the caller frees. They are paths in the view of `root` (NULL for this process's).
// `library_path` and `preload` are LD_LIBRARY_PATH and LD_PRELOAD, or NULL. One that can't be found
// is left out.
void libraries_find(struct object *program, const char *root, const char *library_path,
                    const char *preload, path_list *paths);
