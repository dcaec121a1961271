#include "debuginfo/rust_vtables.h"

#include "base/text.h"

void rust_vtables_deinit(struct rust_vtables *vtables) {
    vec_deinit(&vtables->all);
}

// Empty unless the name is a vtable's. The type may have an `as` of its own, within brackets.
static struct slice trait_in(const char *name) {
    int depth = 0;
    for (const char *at = name; *name == '<' && *at; at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (depth == 1 && text_starts_with(at, " as ") && text_ends_with(at, ">::{vtable}")) {
            at += strlen(" as ");
            return (struct slice){at, strcspn(at, "<>")};
        }
    }
    return (struct slice){0};
}

static void list_vtables(struct rust_vtables *vtables, struct dwarf_index *index) {
    vtables->listed = true;
    VEC_FOREACH (die, dwarf_index_unit_dies(index)) {
        struct dwarf_unit *unit = dwarf_index_open(index, die);
        Dwarf_Die child;
        if (unit->language != LANGUAGE_RUST)
            continue;
        DIE_FOREACH_CHILD (child, &unit->die) {
            const char *name =
                dwarf_tag(&child) == DW_TAG_variable ? die_string(&child, DW_AT_name) : NULL;
            struct slice trait = trait_in(name ? name : "");
            if (trait.length)
                VEC_PUSH(&vtables->all, (struct described_vtable){trait, child});
        }
    }
}

// 0 if it has none.
static uint64_t address_of(Dwarf_Die *variable) {
    Dwarf_Attribute location, indexed;
    Dwarf_Op *ops;
    Dwarf_Addr address;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &ops, &count) != 0 || count != 1)
        return 0;
    if (ops->atom == DW_OP_addr)
        return ops->number;
    bool is_indexed = (ops->atom == DW_OP_addrx || ops->atom == DW_OP_GNU_addr_index) &&
                      dwarf_getlocation_attr(&location, ops, &indexed) == 0 &&
                      dwarf_formaddr(&indexed, &address) == 0;
    return is_indexed ? address : 0;
}

void rust_vtables_find(struct rust_vtables *vtables, struct dwarf_types *types, struct slice trait,
                       vtable_list *found) {
    if (!vtables->listed)
        list_vtables(vtables, types->index);
    VEC_FOREACH (vtable, &vtables->all) {
        if (vtable->trait.length != trait.length ||
            memcmp(vtable->trait.data, trait.data, trait.length) != 0)
            continue;
        uint64_t address = address_of(&vtable->variable);
        Dwarf_Die layout, type;
        if (address && die_type(&vtable->variable, &layout) &&
            die_follow(&layout, DW_AT_containing_type, &type))
            VEC_PUSH(found, (struct vtable){address, dwarf_types_read(types, &type)});
    }
}
