// The files whose code a process has mapped.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

// One executable mapping of a file.
struct mapping {
    uint64_t start, end, offset;
    uint64_t inode;
    char *path; // in the process's own view; the file may since have been deleted or replaced
    bool main;  // part of the main program
};

struct mappings {
    pid_t pid;                // a live thread of the process, whose directory in /proc shows these
    VEC(struct mapping) list; // by address, but the main program's first
};

// A kernel thread or a zombie has none.
MUST_USE struct error *mappings_init(pid_t pid, struct mappings *mappings);
void mappings_deinit(struct mappings *mappings);

// Opens the very file that is mapped, in a container too. Without root, a deleted library can't be.
MUST_USE struct error *mapping_open(const struct mappings *mappings, const struct mapping *mapping,
                                    int *fd);
