#include "debuginfo/split/split_check.h"

#include <dwarf.h>
#include <stdbool.h>

enum {
    DEEPEST_ENTRY = 1024,
};

static bool leads_somewhere(Dwarf_Attribute *attribute) {
    Dwarf_Die target;
    Dwarf_Addr address;
    switch (attribute->form) {
    case DW_FORM_ref1 ... DW_FORM_ref_udata:
        return dwarf_formref_die(attribute, &target) && dwarf_tag(&target) > 0;
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return dwarf_formstring(attribute) != NULL;
    case DW_FORM_addrx:
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        return dwarf_formaddr(attribute, &address) == 0;
    default:
        return true;
    }
}

static int check_attribute(Dwarf_Attribute *attribute, __attribute__((unused)) void *context) {
    return leads_somewhere(attribute) ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// Checks the entry and those beneath it. `*last` is the highest address reached, and may only grow.
static bool check_entry(Dwarf_Die *die, unsigned depth, const char **last) {
    if ((const char *)die->addr <= *last || depth > DEEPEST_ENTRY ||
        dwarf_getattrs(die, check_attribute, NULL, 0) != 1)
        return false;
    *last = die->addr;
    Dwarf_Die child, next;
    int status = dwarf_child(die, &child);
    if (status != 0)
        return status > 0;
    for (; check_entry(&child, depth + 1, last); child = next) {
        status = dwarf_siblingof(&child, &next);
        if (status != 0) {
            *last = next.addr; // the zero that ends the list, if libdw found one
            return status > 0 && next.addr;
        }
    }
    return false;
}

struct error *split_check_unit(Dwarf_Die *root, struct slice unit) {
    const char *last = unit.data;
    if (!check_entry(root, 0, &last) ||
        (dwarf_haschildren(root) && last != unit.data + unit.length - 1))
        return error_create("its entries don't make sense");
    return NULL;
}
