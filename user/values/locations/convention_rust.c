// The convention that rustc uses for Rust functions. A type that is one scalar, or a pair of them,
// goes a scalar to a register. Any other goes in a register if it fits, and else by reference.
#include "values/locations/convention.h"

#include "base/order.h"
#include "base/text.h"

enum {
    MAX_DEPTH = 32,
    MAX_VISITS = 4096,
    // From this rustc on, an enum's cases surely share a scalar if only its sort differs.
    MIXED_SCALARS_VERSION = 80,
};

struct scalar {
    uint64_t offset, size;
    bool vector;
    bool flag; // only its lowest bit is defined
    enum {
        SORT_UNSIGNED,
        SORT_SIGNED,
        SORT_POINTER,
        SORT_MIXED
    } sort;
};

// rustc's view of a type.
struct form {
    enum {
        // Each of the first three is also its number of `scalars`.
        FORM_EMPTY,
        FORM_SCALAR,
        FORM_PAIR,
        FORM_MEMORY,
        FORM_UNKNOWN,
    } kind;
    struct scalar scalars[2];
};

struct walk {
    unsigned depth;
    unsigned *visits;
    bool as_c; // take the program's own structs for `repr(C)`, which DWARF does not show
};

static struct form form_of(const struct type *type, uint64_t offset, struct walk walk);

static struct form pair_of(struct scalar a, struct scalar b) {
    return a.offset < b.offset ? (struct form){FORM_PAIR, {a, b}}
                               : (struct form){FORM_PAIR, {b, a}};
}

// Whether the scalars, placed as a struct of their own would place them, make up the whole type.
static bool fills(const struct form *form, const struct type *type, uint64_t offset) {
    const struct scalar *a = &form->scalars[0], *b = &form->scalars[1];
    if (form->kind == FORM_SCALAR)
        return a->offset == offset && a->size == type->size;
    uint64_t larger = MAX(a->size, b->size);
    return a->offset == offset && b->offset == offset + larger && type->size == 2 * larger;
}

static struct form form_of_members(const struct type *type, uint64_t offset, struct walk walk) {
    struct form whole = {.kind = FORM_EMPTY};
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        struct form form = form_of(member->type, offset + member->bit_offset / 8, walk);
        if (form.kind == FORM_UNKNOWN)
            return form;
        if (whole.kind == FORM_EMPTY)
            whole = form;
        else if (whole.kind == FORM_SCALAR && form.kind == FORM_SCALAR)
            whole = pair_of(whole.scalars[0], form.scalars[0]);
        else if (form.kind != FORM_EMPTY)
            whole.kind = FORM_MEMORY;
    }
    return whole;
}

static bool same_scalar(const struct scalar *a, const struct scalar *b) {
    return a->offset == b->offset && a->size == b->size && a->vector == b->vector;
}

// The form that holds either of two that share their bytes.
static struct form overlay(struct form a, struct form b) {
    if (a.kind == FORM_EMPTY || b.kind == FORM_UNKNOWN)
        return b;
    if (b.kind == FORM_EMPTY || a.kind == FORM_UNKNOWN)
        return a;
    bool same = a.kind == b.kind && a.kind != FORM_MEMORY &&
                same_scalar(&a.scalars[0], &b.scalars[0]) &&
                same_scalar(&a.scalars[1], &b.scalars[1]);
    for (size_t i = 0; i < ARRAY_SIZE(a.scalars); i++) {
        a.scalars[i].flag &= b.scalars[i].flag;
        if (a.scalars[i].sort != b.scalars[i].sort)
            a.scalars[i].sort = SORT_MIXED;
    }
    return same ? a : (struct form){.kind = FORM_MEMORY};
}

static struct form form_of_enum(const struct type *type, uint64_t offset, struct walk walk) {
    struct form contents = {.kind = FORM_EMPTY};
    bool niche = false, flag = true;
    for (size_t i = 0; i < type->variant_count; i++) {
        const struct variant *variant = &type->variants[i];
        uint64_t at = offset + variant->member.bit_offset / 8;
        contents = overlay(contents, form_of_members(variant->member.type, at, walk));
        niche |= variant->otherwise;
        flag &= variant->discriminant <= 1;
    }
    const struct member *tag = type->discriminant;
    if (niche || !tag) {
        // The discriminant takes the values that one of the scalars leaves unused.
        for (size_t i = 0; tag && i < 2; i++)
            contents.scalars[i].flag &= contents.scalars[i].offset != offset + tag->bit_offset / 8;
        return contents;
    }
    struct scalar scalar = {offset + tag->bit_offset / 8, tag->type->size,
                            .flag = flag && tag->type->size == 1};
    if (contents.kind == FORM_EMPTY)
        return (struct form){FORM_SCALAR, {scalar}};
    if (contents.kind == FORM_SCALAR)
        return pair_of(scalar, contents.scalars[0]);
    return contents.kind == FORM_PAIR ? (struct form){.kind = FORM_MEMORY} : contents;
}

// With `repr(C)`, a struct of one member is not passed as that member is.
static bool may_be_c_wrapper(const struct type *type) {
    static const char *const not_own[] = {"(", "core::", "alloc::", "std::"};
    for (size_t i = 0; type->own_name && i < ARRAY_SIZE(not_own); i++)
        if (text_starts_with(type->own_name, not_own[i]))
            return false;
    return type->member_count == 1;
}

static struct form form_of_aggregate(const struct type *type, uint64_t offset, struct walk walk) {
    struct form form = {.kind = FORM_EMPTY};
    if (type->variant_count)
        form = form_of_enum(type, offset, walk);
    else if (walk.as_c && may_be_c_wrapper(type))
        form.kind = FORM_MEMORY;
    else if (type->kind == TYPE_STRUCT)
        form = form_of_members(type, offset, walk);
    else
        for (size_t i = 0; i < type->member_count; i++)
            form = overlay(form, form_of(type->members[i].type, offset, walk));
    // Before rustc 1.78 a 128-bit integer was aligned to 8 bytes, and such pairs had other rules.
    if (form.kind == FORM_PAIR && type->alignment < 16 &&
        (form.scalars[0].size == 16 || form.scalars[1].size == 16))
        form.kind = FORM_UNKNOWN;
    if (form.kind == FORM_EMPTY || (form.kind <= FORM_PAIR && !fills(&form, type, offset)))
        form.kind = FORM_MEMORY;
    return form;
}

static struct form form_of(const struct type *type, uint64_t offset, struct walk walk) {
    if (walk.depth++ > MAX_DEPTH || ++*walk.visits > MAX_VISITS || type->incomplete ||
        (type->kind == TYPE_UNKNOWN && type->size))
        return (struct form){.kind = FORM_UNKNOWN};
    if (!type->size)
        return (struct form){.kind = FORM_EMPTY};
    if (type->kind == TYPE_ARRAY || type->size > 32)
        return (struct form){.kind = FORM_MEMORY};
    if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION)
        return form_of_aggregate(type, offset, walk);
    bool flag = type->kind == TYPE_BOOL;
    if (type->kind == TYPE_ENUM && type->size == 1 && type->enumerator_count == 2)
        flag = (type->enumerators[0].value | type->enumerators[1].value) == 1;
    struct scalar scalar = {offset, type->size, type->kind == TYPE_FLOAT, flag, SORT_UNSIGNED};
    if (type->kind == TYPE_POINTER || type->is_signed)
        scalar.sort = type->kind == TYPE_POINTER ? SORT_POINTER : SORT_SIGNED;
    return (struct form){FORM_SCALAR, {scalar}};
}

// FORM_MEMORY is then left for what goes by reference.
static struct form passed_form(const struct prototype *prototype, const struct type *type,
                               bool as_c) {
    unsigned visits = 0;
    struct form form = form_of(type, 0, (struct walk){.visits = &visits, .as_c = as_c});
    for (unsigned i = 0; form.kind <= FORM_PAIR && i < form.kind; i++)
        if (form.scalars[i].sort == SORT_MIXED && prototype->rust_version < MIXED_SCALARS_VERSION)
            return (struct form){.kind = FORM_UNKNOWN};
    if (form.kind == FORM_MEMORY && type->size <= 8)
        return (struct form){FORM_SCALAR, {{.size = type->size}}};
    return form;
}

static bool assign_scalar(struct assigner *assigner, struct scalar scalar,
                          struct value_location *location) {
    struct arena *arena = assigner->arena;
    unsigned integers = scalar.vector ? 0 : scalar.size > 8 ? 2 : 1;
    if (!assigner_has(assigner, integers, scalar.vector)) {
        if (scalar.size > 8)
            return false; // LLVM's versions differ on where it goes
        location_add(arena, location,
                     (struct part){PART_MEMORY, scalar.offset, scalar.size,
                                   .term = assign_stack(assigner, 8, 8)});
    } else if (integers == 2) {
        assign_register(assigner, false, scalar.offset, 8, location);
        assign_register(assigner, false, scalar.offset + 8, 8, location);
    } else {
        assign_register(assigner, scalar.vector, scalar.offset, scalar.size, location);
    }
    return true;
}

static void assign_result(struct arena *arena, const struct form *form,
                          struct value_location *location) {
    struct assigner results = assigner_of_results(arena, &arch_c_convention);
    for (unsigned i = 0; i < form->kind; i++) {
        struct scalar scalar = form->scalars[i];
        if (!scalar.flag) {
            assign_scalar(&results, scalar, location);
            continue;
        }
        const struct term *word =
            term_register(arena, results.integers.items[results.integers_used++], 0);
        location_add(arena, location,
                     (struct part){PART_WORD, scalar.offset, 1,
                                   .term = term_bits(arena, word, 0, 1, false)});
    }
}

// The methods of the `Fn` traits declare a tuple, but take its members one by one.
static bool spreads_a_tuple(const struct prototype *prototype, size_t index) {
    static const char *const methods[] = {"call<", "call_mut<", "call_once<"};
    const struct type *type = prototype->parameters[index].type;
    if (index != 1 || !prototype->name || !type->name || type->name[0] != '(')
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (text_starts_with(prototype->name, methods[i]))
            return true;
    return false;
}

void convention_rust(struct arena *arena, const struct prototype *prototype,
                     struct call_locations *passed) {
    struct assigner assigner = assigner_of_arguments(arena, &arch_c_convention);
    if (prototype->result_count) {
        const struct type *type = prototype->results[0].type;
        struct form form = passed_form(prototype, type, passed->guess.c_structs);
        if (form.kind == FORM_UNKNOWN && type->size <= 32)
            return;
        if (type->size > 16 || form.kind == FORM_MEMORY)
            assign_hidden_result(&assigner, passed);
        else
            assign_result(arena, &form, &passed->results[0]);
    }
    struct value_location captures = {0};
    for (unsigned i = 0; i < passed->guess.hidden_integers + passed->guess.hidden_vectors; i++)
        assign_register(&assigner, i >= passed->guess.hidden_integers, 0, 8, &captures);
    passed->hidden_registers |= location_registers(&captures);
    for (size_t i = 0; i < prototype->parameter_count; passed->placed = ++i) {
        const struct type *type = prototype->parameters[i].type;
        struct form form = passed_form(prototype, type, passed->guess.c_structs);
        // A wrong choice of registers shows in DWARF or in the code, but one of stack slots
        // doesn't.
        bool unsure = !assigner_has(&assigner, 2, 0) &&
                      form.kind != passed_form(prototype, type, !passed->guess.c_structs).kind;
        if (form.kind == FORM_UNKNOWN || unsure || spreads_a_tuple(prototype, i))
            return;
        if (form.kind == FORM_MEMORY) {
            passed->parameters[i] = assign_reference(&assigner);
            continue;
        }
        for (unsigned k = 0; k < form.kind; k++)
            if (!assign_scalar(&assigner, form.scalars[k], &passed->parameters[i]))
                return;
    }
}
