// A program with its libraries.
#pragma once

#include "elf/object.h"

// How a process came to be traced. It keeps its role through any number of execs. A child that has
// not yet called exec has its parent's plans, whatever its role.
enum process_role {
    ROLE_ATTACHED,   // the user pointed at it: `attach`, or `list`
    ROLE_STARTED,    // the user's command
    ROLE_DESCENDANT, // one of those started it
};

// The files of one process.
struct image {
    struct object *const *objects; // the main program first
    size_t count;
    enum process_role role;
    bool shadow_stack; // the process has one, or is about to: see target/shadow_stack.h
};
