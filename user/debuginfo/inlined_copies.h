// Finds the places at which a function was inlined, and its arguments there.
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/dwarf_types.h"

// These answer the questions of debug_info.h about inlined copies.
void inlined_copies_find(struct dwarf_index *index, const struct inlined_search *search,
                         inlined_copy_list *copies);
bool inlined_beyond_own_unit(struct dwarf_index *index, const struct function *function);
bool inlined_call_after(struct dwarf_index *index, uint64_t address, unsigned view,
                        struct inlined_copy *copy);
bool inlined_same_origin(struct dwarf_index *index, uint64_t a, uint64_t b);
// `cfi` may be NULL.
const struct prototype *inlined_copy_prototype(struct dwarf_types *types, Dwarf_CFI *cfi,
                                               const struct inlined_copy *copy);
