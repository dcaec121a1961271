#include "debuginfo/dwarf_types.h"

#include "base/text.h"

enum {
    MAX_DEPTH = 100,
    ATTRIBUTE_GO_KIND = 0x2900,
};

struct lazy_target {
    struct type_target target;
    struct dwarf_types *types;
    Dwarf_Die pointer;
};

void dwarf_types_deinit(struct dwarf_types *types) {
    map_deinit(&types->types);
    map_deinit(&types->spellings);
    vec_deinit(&types->deferred);
}

static struct type *create(struct dwarf_types *types, Dwarf_Die *die, enum type_kind kind,
                           uint64_t size) {
    return type_create(types->arena, kind, dwarf_spelling(types, die),
                       size <= MAX_TYPE_SIZE ? size : 0);
}

static bool is_extended(const char *name) {
    return strstr(name, "long double") || strstr(name, "_Float64x") || strstr(name, "__float80");
}

static struct type *read_complex(struct dwarf_types *types, const struct type *whole) {
    uint64_t size = whole->size / 2;
    const char *name = size == 4 ? "float" : size == 8 ? "double" : "long double";
    struct type *part = type_create(types->arena, TYPE_FLOAT, spell_word(name), size);
    part->extended = size == 16 && !strstr(whole->name, "128"); // clang calls them all "complex"
    return type_create_complex(types->arena, part, whole->name);
}

// Old versions of clang give a _BitInt no width, and Zig gives that of its `u7` only in the name.
static void read_bit_size(struct dwarf_types *types, Dwarf_Die *die, struct type *type) {
    uint64_t bits = die_number_or(die, DW_AT_bit_size, 0);
    if (!bits && strstr(type->name, "Int("))
        bits = strtoul(strchr(type->name, '(') + 1, NULL, 10);
    if (!bits && dwarf_index_unit(types->index, die)->foreign && type->name[0] &&
        strchr("iu", type->name[0]))
        bits = strtoul(type->name + 1, NULL, 10);
    type->bit_size = bits <= 8 * type->size ? bits : 0;
    type->bit_precise = (bits && bits < 8 * type->size) || strstr(type->name, "_BitInt") ||
                        strstr(type->name, "_ExtInt");
    if (type->bit_precise && type->alignment > POINTER_SIZE)
        type->alignment = POINTER_SIZE;
}

static struct type *read_base(struct dwarf_types *types, Dwarf_Die *die) {
    struct type *type = create(types, die, TYPE_UNKNOWN, die_number_or(die, DW_AT_byte_size, 0));
    uint64_t size = type->size, encoding = die_number_or(die, DW_AT_encoding, 0);
    type->own_name = type->name;
    if (size == 0 && dwarf_hasattr(die, DW_AT_byte_size)) {
        type->kind = TYPE_VOID; // Rust's () and !
        return type;
    }
    switch (encoding) {
    case DW_ATE_boolean:
        type->kind = size && size <= 8 ? TYPE_BOOL : TYPE_UNKNOWN;
        break;
    case DW_ATE_signed:
    case DW_ATE_unsigned:
    case DW_ATE_signed_char:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        type->kind = size && size <= 16 ? TYPE_INTEGER : TYPE_UNKNOWN;
        type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
        type->character = (size == 1 && encoding != DW_ATE_signed && encoding != DW_ATE_unsigned) ||
                          text_equal(type->name, "char");
        read_bit_size(types, die, type);
        break;
    case DW_ATE_float:
        type->kind = size == 4 || size == 8 || size == 16 ? TYPE_FLOAT : TYPE_UNKNOWN;
        type->extended = size == 16 && is_extended(type->name);
        break;
    case DW_ATE_complex_float:
        return size == 8 || size == 16 || size == 32 ? read_complex(types, type) : type;
    default:
        break;
    }
    return type;
}

static const struct type *load_target(struct type_target *target) {
    struct lazy_target *lazy = (struct lazy_target *)target;
    return dwarf_types_of(lazy->types, &lazy->pointer);
}

static struct type *read_pointer(struct dwarf_types *types, Dwarf_Die *die) {
    struct type *type = create(types, die, TYPE_POINTER, POINTER_SIZE);
    struct lazy_target *lazy = ARENA_NEW(types->arena, struct lazy_target);
    *lazy = (struct lazy_target){{.load = load_target}, types, *die};
    type->target = &lazy->target;
    type->reference = dwarf_tag(die) != DW_TAG_pointer_type;
    if (dwarf_hasattr(die, DW_AT_name))
        type->own_name = type->name;
    return type;
}

static struct type *opaque_pointer(struct dwarf_types *types, Dwarf_Die *die,
                                   const struct type *target) {
    struct type *type = create(types, die, TYPE_POINTER, POINTER_SIZE);
    type_set_target(types->arena, type, target);
    return type;
}

// By the Itanium C++ ABI: an offset, or for a method its address and an adjustment of `this`.
static struct type *read_member_pointer(struct dwarf_types *types, Dwarf_Die *die) {
    struct type *offset = create(types, die, TYPE_INTEGER, POINTER_SIZE);
    offset->is_signed = true;
    const struct type *target = dwarf_types_of(types, die);
    if (target->kind != TYPE_FUNCTION)
        return offset;
    const struct member members[] = {
        {.name = "ptr", .type = type_create_pointer(types->arena, target)},
        {.name = "adj", .type = offset, .bit_offset = 8 * POINTER_SIZE},
    };
    struct type *type = create(types, die, TYPE_STRUCT, 2 * POINTER_SIZE);
    type->alignment = POINTER_SIZE;
    type->members = arena_copy(types->arena, members, sizeof members);
    type->member_count = ARRAY_SIZE(members);
    return type;
}

static struct type *read_array(struct dwarf_types *types, Dwarf_Die *die) {
    uint64_t counts[MAX_DIMENSIONS];
    size_t count = 0;
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die) {
        if (count == MAX_DIMENSIONS)
            return create(types, die, TYPE_UNKNOWN, 0);
        if (dwarf_tag(&child) == DW_TAG_subrange_type)
            counts[count++] = dwarf_subrange_count(&child);
    }
    // Fortran's and Ada's arrays may be found through a descriptor, or lie column by column.
    if (dwarf_hasattr(die, DW_AT_data_location) || dwarf_hasattr(die, DW_AT_bit_stride) ||
        (count > 1 && die_number_or(die, DW_AT_ordering, DW_ORD_row_major) != DW_ORD_row_major))
        return create(types, die, TYPE_UNKNOWN, 0);
    const struct type *type = dwarf_types_of(types, die);
    do
        type = type_create_array(types->arena, type, count ? counts[--count] : 0);
    while (count);
    struct type *array = type_respell(types->arena, type, dwarf_spelling(types, die));
    array->simd = die_has_flag(die, DW_AT_GNU_vector);
    if (array->simd && array->size && array->size <= MAX_ALIGNMENT)
        array->alignment = array->size & -array->size;
    return array;
}

static uint64_t extend(uint64_t value, const struct type *type) {
    unsigned spare = type->size < 8 ? 64 - 8 * type->size : 0;
    return type->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare)
                           : value << spare >> spare;
}

static struct type *read_enum(struct dwarf_types *types, Dwarf_Die *die) {
    const struct type *base = dwarf_types_of(types, die);
    struct type *type =
        create(types, die, TYPE_ENUM, die_number_or(die, DW_AT_byte_size, base->size));
    type->own_name = dwarf_index_qualified_name(types->index, die);
    if (!type->size || type->size > 8) {
        type->kind = TYPE_UNKNOWN;
        return type;
    }
    AUTO(vec_deinit) VEC(struct enumerator) enumerators = {0};
    bool negative = false;
    Dwarf_Die child;
    DIE_FOREACH_CHILD (child, die) {
        struct enumerator enumerator = {.name = die_string(&child, DW_AT_name)};
        Dwarf_Attribute value;
        if (dwarf_tag(&child) != DW_TAG_enumerator || !enumerator.name ||
            !dwarf_attr(&child, DW_AT_const_value, &value) ||
            !attribute_constant(&value, &enumerator.value))
            continue;
        negative = negative || (int64_t)enumerator.value < 0;
        VEC_PUSH(&enumerators, enumerator);
    }
    type->is_signed = base->kind == TYPE_VOID ? negative : base->is_signed;
    VEC_FOREACH (enumerator, &enumerators)
        enumerator->value = extend(enumerator->value, type);
    type->enumerators = ARENA_ITEMS(types->arena, &enumerators);
    type->enumerator_count = enumerators.count;
    return type;
}

static struct type *read_anew(struct dwarf_types *types, Dwarf_Die *die) {
    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
        return read_base(types, die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return read_pointer(types, die);
    case DW_TAG_ptr_to_member_type:
        return read_member_pointer(types, die);
    case DW_TAG_typedef:
        return type_create_typedef(types->arena, dwarf_types_of(types, die),
                                   dwarf_spelling(types, die).text);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return type_respell(types->arena, dwarf_types_of(types, die), dwarf_spelling(types, die));
    case DW_TAG_array_type:
        return read_array(types, die);
    case DW_TAG_enumeration_type:
        return read_enum(types, die);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return dwarf_aggregate_read(types, die);
    case DW_TAG_subroutine_type: {
        struct type *function = create(types, die, TYPE_FUNCTION, 0);
        bool is_value = dwarf_index_unit(types->index, die)->language == LANGUAGE_GO;
        return is_value ? opaque_pointer(types, die, function) : function;
    }
    default:
        if (text_equal(dwarf_spelling(types, die).text, "decltype(nullptr)"))
            return opaque_pointer(types, die, &type_void);
        return create(types, die, TYPE_UNKNOWN, die_number_or(die, DW_AT_byte_size, 0));
    }
}

static void read_common_attributes(struct dwarf_types *types, Dwarf_Die *die, struct type *type) {
    type->language = dwarf_index_unit(types->index, die)->language;
    uint64_t number;
    if (die_number(die, DW_AT_alignment, &number) && number && number <= MAX_ALIGNMENT &&
        (number & (number - 1)) == 0)
        type->alignment = number;
    if (type->language == LANGUAGE_GO && die_number(die, ATTRIBUTE_GO_KIND, &number) && number)
        type->go_kind = number;
}

// A template's argument may contain the template, so it is read when no type is half made.
static void read_deferred(struct dwarf_types *types) {
    while (types->deferred.count) {
        struct deferred_type deferred = types->deferred.items[--types->deferred.count];
        *deferred.slot = dwarf_types_of(types, &deferred.owner);
    }
}

const struct type *dwarf_types_read(struct dwarf_types *types, Dwarf_Die *die) {
    const struct type *known = map_get(&types->types, die_key(die));
    if (known)
        return known;
    if (types->depth > MAX_DEPTH)
        return &type_unknown;
    map_put(&types->types, die_key(die), (void *)&type_unknown); // in case it contains itself
    types->depth++;
    struct type *type = read_anew(types, die);
    read_common_attributes(types, die, type);
    map_put(&types->types, die_key(die), type);
    if (types->depth == 1)
        read_deferred(types);
    types->depth--;
    return type;
}

const struct type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *owner) {
    Dwarf_Die die;
    if (die_type(owner, &die))
        return dwarf_types_read(types, &die);
    return dwarf_hasattr_integrate(owner, DW_AT_type) ? &type_unknown : &type_void;
}
