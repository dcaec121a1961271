// Which programs of a traced tree the user means when no option chooses functions: under `make` or
// `cargo test`, those that were built, and not the tools that built or started them.
#pragma once

#include "base/map.h"
#include "select/image.h"

// All zeros is ready.
struct programs {
    struct map verdicts; // by object
};

void programs_deinit(struct programs *programs);
// It looks at where the file lies and at its headers and imports, and never at its code or DWARF.
// A program that was meant in one role is meant in all from then on, as a server's workers are.
bool program_is_meant(struct programs *programs, struct object *program, enum process_role role);
// Whether it may load a library that is not among those that it starts with.
bool image_may_load_more(const struct image *image);
// Whether a package or a toolchain put this program or library there, and not the user's own build.
bool object_is_installed(const struct object *object);
