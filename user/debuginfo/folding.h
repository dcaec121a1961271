// Finds the functions of the source that share one piece of code. A linker with --icf folds
// functions whose code is equal, and so do gcc -O2 and rustc -O. All that is left of the others is
// a symbol at the same address, and perhaps a DWARF entry, with that address or with none.
#pragma once

#include "debuginfo/dwarf_types.h"

// The search, shared by all functions of a file, for entries that have lost their addresses. All
// zeros is a valid start.
struct folding_search {
    struct text_map definitions; // Dwarf_Die by symbol
    size_t units_done, entries_seen;
};

void folding_search_deinit(struct folding_search *search);

// `name` says which of the functions is meant. NULL if no other was folded into its code.
const struct folding *folding_find(struct folding_search *search, struct dwarf_types *types,
                                   const struct function *function, const char *name);
