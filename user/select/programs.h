// Which programs of a traced tree the user means when no option chooses functions: under `make` or
// `cargo test`, those that were built, and not the tools that built or started them.
#pragma once

#include "base/map.h"
#include "select/image.h"

// The caller sets `command`, and zeroes the rest.
struct programs {
    struct strings command;     // of `tracer run`, or empty; emptied once it has been read
    struct text_map arguments;  // the names that are words of the command
    struct text_map scripted;   // the names that occur in its shell code and scripts
    struct map verdicts;        // `struct verdict`, by object
    VEC(struct verdict *) seen; // the same, in the order made
};

void programs_deinit(struct programs *programs);

// Whether the image's main program is meant. It looks at where the file lies and at its headers and
// imports, and never at its code or DWARF. A program that was meant in one role is meant in all
// from then on, as a server's workers are.
bool program_is_meant(struct programs *programs, const struct image *image);

typedef VEC(const char *) name_list;

// Appends the names of the programs that were never meant, each once, in the order first seen.
void programs_list_passed_over(const struct programs *programs, name_list *names);
