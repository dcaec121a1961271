// Tells a program's own code from that of the packages which were built into it. It goes by names,
// Go's build information and the paths of compilation units, and reads no function's DWARF.
#pragma once

#include "select/selection.h"

// The nearest to the user first.
enum origin {
    ORIGIN_PROGRAM,    // Go's main module, Rust's own crate, and C or C++ that is not vendored
    ORIGIN_WORKSPACE,  // other modules, crates and libraries that were built from the user's tree
    ORIGIN_DEPENDENCY, // fetched, vendored or installed
    ORIGIN_TOOLCHAIN,  // a language's standard library or runtime
    ORIGIN_COUNT
};

// Sets an `enum origin` for each of `object_functions`, taking the file for a main program. Those
// that are not chosen get the last.
void origins_find(const struct file_selection *file, uint8_t *origins);

// The first word after `key` in a Go program's build information, as `go version -m` shows it:
// "path" gives its main package and "mod" its main module. Empty if there is none.
struct slice go_build_line(const struct object *object, const char *key);
