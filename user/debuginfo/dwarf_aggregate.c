#include "debuginfo/dwarf_types.h"

// Above this much DWARF, reading all of it for one class's definition would delay the start.
#define MAX_SEARCHED_SIZE (24ULL << 20)

typedef VEC(struct member) member_list;

// False if the place is computed, as a virtual base's is.
static bool read_byte_offset(Dwarf_Die *die, uint64_t *offset) {
    Dwarf_Attribute location;
    *offset = 0;
    if (!dwarf_attr(die, DW_AT_data_member_location, &location) ||
        dwarf_formudata(&location, offset) == 0)
        return true;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_getlocation(&location, &ops, &count) != 0 || count != 1 ||
        ops[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = ops[0].number;
    return true;
}

static bool read_place(Dwarf_Die *die, struct member *member) {
    uint64_t bytes, bit_size = die_own_number_or(die, DW_AT_bit_size, 0);
    if (!read_byte_offset(die, &bytes) || bytes > MAX_TYPE_SIZE)
        return false;
    // C++ allows a bit field wider than its type; the rest is padding.
    member->bit_size = bit_size < 8 * member->type->size ? bit_size : 8 * member->type->size;
    member->bit_offset = die_own_number_or(die, DW_AT_data_bit_offset, 8 * bytes);

    // The older DW_AT_bit_offset counts down from the top bit of a storage unit.
    Dwarf_Attribute attribute;
    uint64_t from_top;
    if (dwarf_hasattr(die, DW_AT_bit_offset) && dwarf_attr(die, DW_AT_bit_offset, &attribute) &&
        attribute_constant(&attribute, &from_top))
        member->bit_offset +=
            8 * die_number_or(die, DW_AT_byte_size, member->type->size) - from_top - bit_size;
    return true;
}

static bool read_member(struct dwarf_types *types, Dwarf_Die *die, const struct type *owner,
                        struct member *member) {
    *member = (struct member){
        .name = die_string(die, DW_AT_name),
        .type = dwarf_types_of(types, die),
        .base = dwarf_tag(die) == DW_TAG_inheritance,
        .artificial = die_has_flag(die, DW_AT_artificial),
    };
    if (!read_place(die, member) || member->bit_offset > 8 * owner->size)
        return false;
    uint64_t bits = member->bit_size ?: 8 * member->type->size;
    if (bits > 8 * owner->size - member->bit_offset) {
        member->type = &type_unknown;
        member->bit_size = 0;
    }
    return true;
}

static bool read_variant(struct dwarf_types *types, Dwarf_Die *die, const struct type *owner,
                         struct variant *variant) {
    Dwarf_Attribute value;
    variant->otherwise = !dwarf_attr(die, DW_AT_discr_value, &value);
    if (!variant->otherwise && !attribute_constant(&value, &variant->discriminant))
        return false;
    // Compilers may store the value with its sign extended, so cut it to the discriminant's size.
    if (owner->discriminant && owner->discriminant->type->size < 8)
        variant->discriminant &= (1ULL << 8 * owner->discriminant->type->size) - 1;
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die)
        if (dwarf_tag(&child) == DW_TAG_member)
            return read_member(types, &child, owner, &variant->member) && variant->member.name;
    return false;
}

static void read_variants(struct dwarf_types *types, Dwarf_Die *part, struct type *type) {
    Dwarf_Die child;
    struct member discriminant;
    if (die_follow(part, DW_AT_discr, &child) && read_member(types, &child, type, &discriminant))
        type->discriminant = arena_copy(types->arena, &discriminant, sizeof discriminant);

    AUTO(vec_deinit) VEC(struct variant) variants = {0};
    DIE_FOREACH_CHILD (child, part) {
        struct variant variant = {0};
        if (dwarf_tag(&child) != DW_TAG_variant)
            continue;
        if (read_variant(types, &child, type, &variant))
            VEC_PUSH(&variants, variant);
        else
            // without this case, its values would be shown as another's
            type->kind = TYPE_UNKNOWN;
    }
    type->variants = ARENA_ITEMS(types->arena, &variants);
    type->variant_count = variants.count;
}

static void defer_template_types(struct dwarf_types *types, const die_list *parameters,
                                 struct type *type) {
    const struct type **slots = arena_alloc(types->arena, parameters->count * sizeof *slots);
    for (size_t i = 0; i < parameters->count; i++)
        VEC_PUSH(&types->deferred, (struct deferred_type){parameters->items[i], &slots[i]});
    type->template_types = slots;
    type->template_type_count = parameters->count;
}

// DWARF does not say that a struct is packed; a misplaced member or an odd size does.
static uint64_t infer_alignment(const struct type *type) {
    uint64_t alignment = 1;
    for (size_t i = 0; i < type->member_count; i++)
        if (type->members[i].type->alignment > alignment)
            alignment = type->members[i].type->alignment;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        uint64_t offset = member->bit_offset / 8;
        if (!member->bit_size && offset % member->type->alignment && (offset & -offset) < alignment)
            alignment = offset & -offset;
    }
    while (type->size % alignment)
        alignment /= 2;
    return alignment;
}

// clang 14 describes a bit field that is as wide as its type as a plain member, at the start of the
// byte in which it begins.
static void add_member(member_list *members, struct member member, const struct type *owner) {
    const struct member *last = members->count ? &VEC_LAST(members) : NULL;
    if (owner->kind == TYPE_STRUCT && last && last->bit_size && !member.bit_size && !member.base &&
        member.type->kind != TYPE_STRUCT && member.bit_offset < last->bit_offset + last->bit_size)
        member.type = &type_unknown;
    VEC_PUSH(members, member);
}

static void read_children(struct dwarf_types *types, Dwarf_Die *die, struct type *type) {
    AUTO(vec_deinit) member_list members = {0};
    AUTO(vec_deinit) die_list template_parameters = {0};
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die) {
        int tag = dwarf_tag(&child);
        struct member member;
        if (tag == DW_TAG_template_type_parameter)
            VEC_PUSH(&template_parameters, child);
        else if (tag == DW_TAG_variant_part)
            read_variants(types, &child, type);
        else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
                 !dwarf_hasattr(&child, DW_AT_declaration) &&
                 !die_own_number_or(&child, DW_AT_virtuality, 0) &&
                 read_member(types, &child, type, &member))
            add_member(&members, member, type);
    }
    type->members = ARENA_ITEMS(types->arena, &members);
    type->member_count = members.count;
    defer_template_types(types, &template_parameters, type);
}

// Finds the definition of a class that its own unit only declares. This is only for C++, where a
// name means one class throughout a program. In C, two source files may define it differently.
static const struct type *find_definition(struct dwarf_types *types, const char *name) {
    const struct type *known = dwarf_cxx_known_class(types->arena, name);
    if (known)
        return known;
    Dwarf_Die die;
    if (strstr(name, "(anonymous") || types->index->size > MAX_SEARCHED_SIZE ||
        !dwarf_index_find_type(types->index, name, &die) || !die_is_aggregate(&die) ||
        dwarf_index_unit(types->index, &die)->language != LANGUAGE_CXX)
        return NULL;
    const struct type *found = dwarf_types_read(types, &die);
    return found->kind == TYPE_UNKNOWN ? NULL : found;
}

struct type *dwarf_aggregate_read(struct dwarf_types *types, Dwarf_Die *die) {
    const struct dwarf_unit *unit = dwarf_index_unit(types->index, die);
    enum type_kind kind = dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
    struct type *type = type_create(types->arena, kind, dwarf_spelling(types, die), 0);
    type->own_name = dwarf_index_qualified_name(types->index, die);

    uint64_t size;
    if (die_has_flag(die, DW_AT_declaration) || !die_number(die, DW_AT_byte_size, &size) ||
        size > MAX_TYPE_SIZE) {
        bool cxx = unit->language == LANGUAGE_CXX;
        const struct type *definition =
            cxx && type->own_name ? find_definition(types, type->own_name) : NULL;
        if (definition)
            return type_respell(types->arena, definition, spelling_of(type));
        type->incomplete = true;
        // If a class is passed by value, g++ leaves out its definition only if it has a vtable, and
        // such a class goes by hidden reference.
        type->by_reference = cxx && unit->compiler == COMPILER_GCC;
        return type;
    }
    type->size = size;
    read_children(types, die, type);
    type->alignment = infer_alignment(type);
    if (unit->language == LANGUAGE_CXX)
        dwarf_cxx_judge_passing(die, type);
    return type;
}
