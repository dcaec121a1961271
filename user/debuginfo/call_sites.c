#include "debuginfo/call_sites.h"

#include "debuginfo/dwarf_location.h"

struct search {
    uint64_t return_address, parameter;
    Dwarf_Attribute value;
    bool found;
};

// Before DWARF 5, gcc has its own tags and attributes for all this.
static bool returns_to(Dwarf_Die *call, uint64_t address) {
    Dwarf_Attribute attribute;
    Dwarf_Addr stated;
    return (dwarf_attr(call, DW_AT_call_return_pc, &attribute) ||
            dwarf_attr(call, DW_AT_low_pc, &attribute)) &&
           dwarf_formaddr(&attribute, &stated) == 0 && stated == address;
}

static bool visit(void *context, Dwarf_Die *die, __attribute__((unused)) Dwarf_Die *parent) {
    struct search *search = context;
    Dwarf_Die parameter;
    switch (search->found ? 0 : dwarf_tag(die)) {
    case DW_TAG_lexical_block:
    case DW_TAG_inlined_subroutine:
        return true;
    case DW_TAG_call_site:
    case DW_TAG_GNU_call_site:
        return returns_to(die, search->return_address);
    case DW_TAG_call_site_parameter:
    case DW_TAG_GNU_call_site_parameter:
        if (die_follow(die, DW_AT_call_parameter, &parameter) ||
            die_follow(die, DW_AT_abstract_origin, &parameter)) {
            parameter = die_origin(&parameter);
            search->found = die_key(&parameter) == search->parameter &&
                            (dwarf_attr(die, DW_AT_call_value, &search->value) ||
                             dwarf_attr(die, DW_AT_GNU_call_site_value, &search->value));
        }
        return false;
    default:
        return false;
    }
}

struct variable call_site_argument(struct dwarf_index *index, uint64_t return_address,
                                   const struct variable *parameter) {
    struct variable argument = {.type = parameter->type};
    const struct code_span *span = dwarf_index_span_at(index, return_address - 1);
    if (!span)
        return argument;
    struct location_context context = {&index->arena, span->die, .address = return_address};
    struct search search = {return_address, .parameter = parameter->origin};
    die_walk(&context.function, visit, &search);
    if (search.found)
        dwarf_value_read(&context, &search.value, &argument);
    return argument;
}
