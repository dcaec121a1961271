// Reading single DWARF entries, any of which may be damaged.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

// `child` is a Dwarf_Die of the caller's.
#define DIE_FOREACH_CHILD(child, parent)                                                           \
    for (bool more_ = dwarf_child(parent, &(child)) == 0; more_;                                   \
         more_ = dwarf_siblingof(&(child), &(child)) == 0)

// A number that no other entry has, in any section or file.
static inline uint64_t die_key(const Dwarf_Die *die) {
    return (uintptr_t)die->addr;
}

// These look at the entry alone.
bool die_has_flag(Dwarf_Die *die, unsigned attribute);
uint64_t die_own_number_or(Dwarf_Die *die, unsigned attribute, uint64_t fallback);
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);

// These also look at its abstract origin and its specification.
bool die_inherits_flag(Dwarf_Die *die, unsigned attribute);
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number);
uint64_t die_number_or(Dwarf_Die *die, unsigned attribute, uint64_t fallback);
const char *die_string(Dwarf_Die *die, unsigned attribute);
// The linkage name, else the name, else NULL.
const char *die_symbol(Dwarf_Die *die);
// Follows DW_AT_type, into a type unit if need be. False for void.
bool die_type(Dwarf_Die *die, Dwarf_Die *type);

// Visits the entries beneath `root`, each at most once however their sibling links are damaged.
// `visit` returns whether to go into the entry.
typedef bool die_visitor(void *context, Dwarf_Die *die, Dwarf_Die *parent);
void die_walk(Dwarf_Die *root, die_visitor *visit, void *context);

// The end of the chain of abstract origins, which may be the entry itself.
Dwarf_Die die_origin(Dwarf_Die *die);
// Whether it is a struct, class or union.
bool die_is_aggregate(Dwarf_Die *die);
// Whether a subprogram says that each of its calls has an entry. LLVM says so of optimised
// functions, and only of those.
bool die_describes_all_calls(Dwarf_Die *die);
// A constant of any form. Only DW_FORM_sdata and its like are extended by sign.
bool attribute_constant(Dwarf_Attribute *attribute, uint64_t *value);
bool attribute_is_location_list(Dwarf_Attribute *attribute);
