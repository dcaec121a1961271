// The type in which a Rust future or a C++ coroutine keeps its state.
#pragma once

#include "debuginfo/dwarf_types.h"

// For the function that polls or resumes one; NULL for any other. `prototype` is the entry's.
const struct type *coroutine_frame_type(struct dwarf_types *types, Dwarf_Die *die,
                                        const struct prototype *prototype, const char *symbol);
