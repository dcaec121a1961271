// The named integers that a function's source can use: enumerators, and Go's constants.
#pragma once

#include "debuginfo/dwarf_types.h"

// Searches the unit that holds the address. `name` may be qualified by its enum, class or
// namespace. False unless all that have the name agree on the value.
bool dwarf_constants_find(struct dwarf_types *types, uint64_t address, const char *name,
                          uint64_t *value);
