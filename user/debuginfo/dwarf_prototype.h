// Makes a prototype of a subprogram's entry.
#pragma once

#include "debuginfo/dwarf_types.h"

// NULL if the entry does not describe the function's types.
struct prototype *dwarf_prototype_read(struct dwarf_types *types, Dwarf_Die *die,
                                       const struct function *function);
