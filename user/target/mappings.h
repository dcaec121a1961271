// The memory of a process, and the files whose code is in it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t inode; // 0 if it is of no file
    char *path;     // in the process's own view; the file may since have been deleted or replaced
    bool main;      // part of the main program
    bool writable, executable, shared, deleted;
};

struct mappings {
    pid_t pid;               // a live thread of the process, whose directory in /proc shows these
    VEC(struct mapping) all; // by address
    // Those that hold a file's code, by address, but the main program's first. If the program has
    // moved all of a file's code, another part of that file stands for it.
    VEC(struct mapping) list;
};

// A kernel thread or a zombie has none.
MUST_USE struct error *mappings_init(pid_t pid, struct mappings *mappings);
void mappings_deinit(struct mappings *mappings);

// Whether that one of `all` is the part of a file before code that the program has replaced by a
// copy, as some do to get huge pages. The file goes on after the copy.
bool mappings_precedes_moved_code(const struct mappings *mappings, size_t index);

// Opens the very file that is mapped, in a container too. Without root, a deleted library can't be.
MUST_USE struct error *mapping_open(const struct mappings *mappings, const struct mapping *mapping,
                                    int *fd);
