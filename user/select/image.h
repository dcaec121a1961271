// A program with its libraries.
#pragma once

#include "elf/object.h"

// The files of one process. The objects must outlive the planner.
struct image {
    struct object *const *objects; // the main program first
    size_t count;
};
