#include "debuginfo/dwarf_types.h"

enum {
    MAX_DEPTH = 64,
    MAX_PARAMETERS = 64,
};

static struct spelling spell(struct dwarf_types *types, Dwarf_Die *die, int depth);

static struct spelling spell_type_of(struct dwarf_types *types, Dwarf_Die *owner, int depth) {
    Dwarf_Die type;
    return die_type(owner, &type) ? spell(types, &type, depth + 1) : spelling_of(&type_void);
}

uint64_t dwarf_subrange_count(Dwarf_Die *subrange) {
    uint64_t number;
    if (die_number(subrange, DW_AT_count, &number))
        return number == UINT64_MAX ? 0 : number;
    // Unless it is given, the first index is the language's: 1 in Fortran and Ada.
    Dwarf_Die unit;
    Dwarf_Sword usual = 0;
    if (dwarf_diecu(subrange, &unit, NULL, NULL))
        dwarf_default_lower_bound(dwarf_srclang(&unit), &usual);
    uint64_t first = usual;
    if (!die_number(subrange, DW_AT_upper_bound, &number) ||
        (dwarf_hasattr(subrange, DW_AT_lower_bound) &&
         !die_number(subrange, DW_AT_lower_bound, &first)))
        return 0;
    return number + 1 - first;
}

static struct spelling spell_dimensions(struct dwarf_types *types, Dwarf_Die *die, int depth) {
    uint64_t counts[MAX_DIMENSIONS];
    size_t count = 0;
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die)
        if (dwarf_tag(&child) == DW_TAG_subrange_type && count < MAX_DIMENSIONS)
            counts[count++] = dwarf_subrange_count(&child);
    struct spelling spelling = spell_type_of(types, die, depth);
    bool rust = dwarf_index_unit(types->index, die)->language == LANGUAGE_RUST;
    while (count--)
        spelling = rust ? spell_word(arena_format(types->arena, "[%s; %llu]", spelling.text,
                                                  (unsigned long long)counts[count]))
                        : spell_array(types->arena, spelling, counts[count]);
    return spelling;
}

static struct spelling spell_subroutine(struct dwarf_types *types, Dwarf_Die *die, int depth) {
    AUTO(buf_deinit) struct buf list = {0};
    size_t count = 0;
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die) {
        if (count == MAX_PARAMETERS)
            break;
        buf_add_text(&list, count++ ? ", " : "");
        bool is_parameter = dwarf_tag(&child) == DW_TAG_formal_parameter;
        buf_add_text(&list, is_parameter ? spell_type_of(types, &child, depth).text : "...");
    }
    if (!count && die_has_flag(die, DW_AT_prototyped))
        buf_add_text(&list, "void");
    return spell_function(types->arena, spell_type_of(types, die, depth), buf_text(&list));
}

static struct spelling spell_tagged(struct dwarf_types *types, Dwarf_Die *die, const char *name,
                                    const char *keyword) {
    if (name && dwarf_index_unit(types->index, die)->language != LANGUAGE_C)
        return spell_word(name);
    return spell_word(arena_format(types->arena, "%s %s", keyword, name ?: "{...}"));
}

static struct spelling spell_unnamed(struct dwarf_types *types, Dwarf_Die *die, int depth) {
    struct arena *arena = types->arena;
    switch (dwarf_tag(die)) {
    case DW_TAG_pointer_type:
        return spell_pointer(arena, spell_type_of(types, die, depth), "*");
    case DW_TAG_reference_type:
        return spell_pointer(arena, spell_type_of(types, die, depth), "&");
    case DW_TAG_rvalue_reference_type:
        return spell_pointer(arena, spell_type_of(types, die, depth), "&&");
    case DW_TAG_ptr_to_member_type:
        return spell_pointer(arena, spell_type_of(types, die, depth), "::*");
    case DW_TAG_const_type:
        return spell_qualified(arena, spell_type_of(types, die, depth), "const");
    case DW_TAG_volatile_type:
        return spell_qualified(arena, spell_type_of(types, die, depth), "volatile");
    case DW_TAG_atomic_type:
        return spell_qualified(arena, spell_type_of(types, die, depth), "_Atomic");
    case DW_TAG_restrict_type:
        return spell_type_of(types, die, depth);
    case DW_TAG_array_type:
        return spell_dimensions(types, die, depth);
    case DW_TAG_subroutine_type:
        return spell_subroutine(types, die, depth);
    default:
        return spelling_of(&type_unknown);
    }
}

static struct spelling spell_anew(struct dwarf_types *types, Dwarf_Die *die, int depth) {
    const char *name = dwarf_index_qualified_name(types->index, die);
    switch (dwarf_tag(die)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return spell_tagged(types, die, name, "struct");
    case DW_TAG_union_type:
        return spell_tagged(types, die, name, "union");
    case DW_TAG_enumeration_type:
        return spell_tagged(types, die, name, "enum");
    default:
        return name ? spell_word(name) : spell_unnamed(types, die, depth);
    }
}

static struct spelling spell(struct dwarf_types *types, Dwarf_Die *die, int depth) {
    struct spelling *known = map_get(&types->spellings, die_key(die));
    if (known)
        return *known;
    if (depth > MAX_DEPTH)
        return spelling_of(&type_unknown);
    known = ARENA_NEW(types->arena, struct spelling);
    *known = spelling_of(&type_unknown); // in case the type refers to itself
    map_put(&types->spellings, die_key(die), known);
    return *known = spell_anew(types, die, depth);
}

struct spelling dwarf_spelling(struct dwarf_types *types, Dwarf_Die *die) {
    return spell(types, die, 0);
}
