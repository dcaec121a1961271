// rustc describes each vtable as a variable, `<Type as Trait>::{vtable}`, whose type names `Type`.
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/dwarf_types.h"

struct described_vtable {
    struct slice trait;
    Dwarf_Die variable;
};

// All zeros until the first search.
struct rust_vtables {
    bool listed;
    VEC(struct described_vtable) all;
};

void rust_vtables_deinit(struct rust_vtables *vtables);
// See debug_info_vtables().
void rust_vtables_find(struct rust_vtables *vtables, struct dwarf_types *types, struct slice trait,
                       vtable_list *found);
