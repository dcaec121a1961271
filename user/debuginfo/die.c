#include "debuginfo/die.h"

#include "base/cursor.h"
#include "debuginfo/split/split_file.h"

enum {
    MAX_ORIGINS = 16,
    MAX_NESTING = 128,
};

// Most attributes that are asked for are absent. To find that, dwarf_attr steps over all the
// entry's values, and dwarf_attr_integrate does so three times; dwarf_hasattr reads none of them.
static Dwarf_Attribute *own_attribute(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *found) {
    return dwarf_hasattr(die, attribute) ? dwarf_attr(die, attribute, found) : NULL;
}

static Dwarf_Attribute *inherited_attribute(Dwarf_Die *die, unsigned attribute,
                                            Dwarf_Attribute *found) {
    // A split unit's own entry also inherits from its skeleton.
    bool may_have = dwarf_hasattr(die, attribute) || dwarf_hasattr(die, DW_AT_abstract_origin) ||
                    dwarf_hasattr(die, DW_AT_specification) ||
                    dwarf_tag(die) == DW_TAG_compile_unit;
    return may_have ? dwarf_attr_integrate(die, attribute, found) : NULL;
}

static bool is_set(Dwarf_Attribute *attribute) {
    bool flag;
    return dwarf_formflag(attribute, &flag) == 0 && flag;
}

bool die_has_flag(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    return is_set(own_attribute(die, attribute, &found));
}

uint64_t die_own_number_or(Dwarf_Die *die, unsigned attribute, uint64_t fallback) {
    Dwarf_Attribute found;
    uint64_t number;
    return own_attribute(die, attribute, &found) && dwarf_formudata(&found, &number) == 0
               ? number
               : fallback;
}

// `reference` may be NULL.
static bool follow(Dwarf_Attribute *reference, Dwarf_Die *target) {
    if (dwarf_formref_die(reference, target))
        return true;
    // Each split unit has a handle of its own, so libdw knows none of its type units.
    if (!reference || reference->form != DW_FORM_ref_sig8)
        return false;
    Dwarf *dwarf = dwarf_cu_getdwarf(reference->cu);
    uint64_t signature;
    reference->form = DW_FORM_data8;
    return dwarf_formudata(reference, &signature) == 0 &&
           split_file_find_type(dwarf, signature, target);
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target) {
    Dwarf_Attribute found;
    return follow(own_attribute(die, attribute, &found), target);
}

bool die_inherits_flag(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found;
    return is_set(inherited_attribute(die, attribute, &found));
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number) {
    Dwarf_Attribute found;
    return dwarf_formudata(inherited_attribute(die, attribute, &found), number) == 0;
}

uint64_t die_number_or(Dwarf_Die *die, unsigned attribute, uint64_t fallback) {
    uint64_t number;
    return die_number(die, attribute, &number) ? number : fallback;
}

const char *die_string(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute found = {0};
    const char *text = dwarf_formstring(inherited_attribute(die, attribute, &found));
    return text ? dwarf_handle_keep_string(dwarf_cu_getdwarf(found.cu), text) : NULL;
}

const char *die_symbol(Dwarf_Die *die) {
    return die_string(die, DW_AT_linkage_name)        ?:
           die_string(die, DW_AT_MIPS_linkage_name) ?:
                                                      die_string(die, DW_AT_name);
}

bool die_type(Dwarf_Die *die, Dwarf_Die *type) {
    Dwarf_Attribute found;
    if (!follow(inherited_attribute(die, DW_AT_type, &found), type))
        return false;
    Dwarf_Die in_type_unit;
    if (die_follow(type, DW_AT_signature, &in_type_unit))
        *type = in_type_unit;
    return true;
}

struct walk {
    die_visitor *visit;
    void *context;
    uint64_t last;
};

static void walk_children(struct walk *walk, Dwarf_Die *parent, int depth) {
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, parent) {
        if (die_key(&child) <= walk->last)
            return;
        walk->last = die_key(&child);
        if (walk->visit(walk->context, &child, parent) && depth < MAX_NESTING)
            walk_children(walk, &child, depth + 1);
    }
}

void die_walk(Dwarf_Die *root, die_visitor *visit, void *context) {
    walk_children(&(struct walk){.visit = visit, .context = context}, root, 0);
}

Dwarf_Die die_origin(Dwarf_Die *die) {
    Dwarf_Die origin = *die, next;
    for (int i = 0; i < MAX_ORIGINS && die_follow(&origin, DW_AT_abstract_origin, &next); i++)
        origin = next;
    return origin;
}

bool die_is_aggregate(Dwarf_Die *die) {
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool die_describes_all_calls(Dwarf_Die *die) {
    return dwarf_hasattr(die, DW_AT_call_all_calls) || dwarf_hasattr(die, DW_AT_GNU_all_call_sites);
}

bool attribute_constant(Dwarf_Attribute *attribute, uint64_t *value) {
    unsigned form = dwarf_whatform(attribute);
    if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, (Dwarf_Sword *)value) == 0;
    Dwarf_Block block;
    if (dwarf_formblock(attribute, &block) != 0)
        return dwarf_formudata(attribute, value) == 0;
    struct cursor cursor = cursor_over(block.data, block.length);
    *value = cursor_unsigned(&cursor, block.length && block.length < 8 ? block.length : 8);
    return !cursor.failed;
}

bool attribute_is_location_list(Dwarf_Attribute *attribute) {
    unsigned form = dwarf_whatform(attribute);
    return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
           form == DW_FORM_data8;
}
