// Makes types of DWARF entries, each once.
#pragma once

#include "debuginfo/dwarf_index.h"
#include "types/type_build.h"

// A type that is to be stored in `*slot` once the one being read is complete.
struct deferred_type {
    Dwarf_Die owner; // whose DW_AT_type it is
    const struct type **slot;
};

struct dwarf_types {
    struct dwarf_index *index;
    struct arena *arena;
    struct map types, spellings; // by die_key()
    VEC(struct deferred_type) deferred;
    int depth;
};

void dwarf_types_deinit(struct dwarf_types *types);

// Never NULL. No type that these give contains itself, whatever the DWARF says.
const struct type *dwarf_types_read(struct dwarf_types *types, Dwarf_Die *die);
// The type that the entry's DW_AT_type names: void if it has none.
const struct type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *owner);

// dwarf_spelling.c: the name of a type, for which it need not be read.
struct spelling dwarf_spelling(struct dwarf_types *types, Dwarf_Die *die);
// The number of elements that a subrange gives; 0 if it is not constant.
uint64_t dwarf_subrange_count(Dwarf_Die *subrange);

// dwarf_aggregate.c: a struct, class or union.
struct type *dwarf_aggregate_read(struct dwarf_types *types, Dwarf_Die *die);

// dwarf_cxx.c: sets `by_reference` and `passing_unsure` of a class whose members are read.
void dwarf_cxx_judge_passing(Dwarf_Die *die, struct type *type);
// The layout of a class that the library's ABI fixes, or NULL.
struct type *dwarf_cxx_known_class(struct arena *arena, const char *name);
