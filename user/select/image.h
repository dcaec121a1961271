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

// Whether the main program is little but a way into this library, which bears its name: as clang is
// into libclang-cpp, and some builds of python3 and node are into libpython3 and libnode.
bool image_has_as_core(const struct image *image, const struct object *library);
// Whether the process may load a library that is not among those that it starts with.
bool image_may_load_more(const struct image *image);
