#include "values/locations/folded.h"

#include "base/order.h"
#include "base/text.h"
#include "types/type_build.h"

enum {
    DEEPEST_COMPARED = 4 // of pointers and members; below that, types of one name count as equal
};

// ---- Comparing types ----

static bool same_text(const char *a, const char *b) {
    return a && b ? text_equal(a, b) : a == b;
}

static bool same_type(const struct type *a, const struct type *b, unsigned depth);

// In C, two source files may each have their own struct of one name.
static bool same_contents(const struct type *a, const struct type *b, unsigned depth) {
    if (a->member_count != b->member_count || a->enumerator_count != b->enumerator_count)
        return false;
    for (size_t i = 0; i < a->enumerator_count; i++)
        if (a->enumerators[i].value != b->enumerators[i].value ||
            !same_text(a->enumerators[i].name, b->enumerators[i].name))
            return false;
    for (size_t i = 0; i < a->member_count; i++) {
        const struct member *left = &a->members[i], *right = &b->members[i];
        if (left->bit_offset != right->bit_offset || left->bit_size != right->bit_size ||
            !same_text(left->name, right->name) || !same_type(left->type, right->type, depth + 1))
            return false;
    }
    return true;
}

// Whether the same bytes are shown alike as either type.
static bool same_type(const struct type *a, const struct type *b, unsigned depth) {
    if (a == b)
        return true;
    if (a->kind != b->kind || a->size != b->size || a->is_signed != b->is_signed ||
        a->character != b->character || a->extended != b->extended)
        return false;
    switch (a->kind) {
    case TYPE_POINTER:
    case TYPE_ARRAY:
    case TYPE_COMPLEX:
        return depth >= DEEPEST_COMPARED ? text_equal(a->name, b->name)
                                         : same_type(type_target(a), type_target(b), depth + 1);
    case TYPE_ENUM:
    case TYPE_STRUCT:
    case TYPE_UNION:
        return same_text(a->own_name, b->own_name) &&
               (depth >= DEEPEST_COMPARED || same_contents(a, b, depth));
    default:
        return true;
    }
}

// Whether a value of the type takes one general register, or none if it is void.
static bool is_word(const struct type *type) {
    return type->size <= POINTER_SIZE &&
           (type->kind == TYPE_BOOL || type->kind == TYPE_INTEGER || type->kind == TYPE_ENUM ||
            type->kind == TYPE_POINTER || type->kind == TYPE_VOID);
}

// Whether a value of the type `shown` is true of a function that has `actual` there.
static bool holds_for(const struct type *shown, const struct type *actual) {
    bool is_address = shown->kind == TYPE_POINTER && type_target(shown)->kind == TYPE_VOID;
    return is_address ? actual->kind == TYPE_POINTER : same_type(shown, actual, 0);
}

static const struct type *result_of(const struct prototype *prototype) {
    return prototype->result_count ? prototype->results[0].type : &type_void;
}

static const struct type *parameter_of(const struct prototype *prototype, size_t index) {
    return index < prototype->parameter_count ? prototype->parameters[index].type : &type_void;
}

// ---- The prototype ----

static void generalise(struct arena *arena, struct variable *variable, const struct type *other) {
    if (variable->type->kind == TYPE_POINTER && other->kind == TYPE_POINTER &&
        !holds_for(variable->type, other))
        variable->type = type_create_pointer(arena, &type_void);
}

const struct prototype *folded_prototype(struct arena *arena, const struct prototype *compiled,
                                         const struct folding *folding) {
    struct prototype *made = arena_copy(arena, compiled, sizeof *compiled);
    struct variable *parameters =
        arena_copy(arena, made->parameters, made->parameter_count * sizeof *parameters);
    struct variable *results =
        arena_copy(arena, made->results, made->result_count * sizeof *results);
    made->parameters = parameters;
    made->results = results;
    const struct prototype *meant = folding->prototypes[0];
    for (size_t i = 0; meant && i < MIN(made->parameter_count, meant->parameter_count); i++)
        parameters[i].name = meant->parameters[i].name;
    for (size_t which = 0; which < folding->count; which++) {
        const struct prototype *other = folding->prototypes[which];
        for (size_t i = 0; other && i < made->parameter_count; i++)
            generalise(arena, &parameters[i], parameter_of(other, i));
        if (other && made->result_count)
            generalise(arena, results, result_of(other));
    }
    return made;
}

// ---- The places ----

static bool passes_alike(const struct type *a, const struct type *b) {
    return same_type(a, b, 0) || (is_word(a) && is_word(b));
}

static void withhold_against(struct shaper *shaper, const struct prototype *prototype,
                             const struct prototype *other, struct call_locations *passed) {
    const struct value_location disputed = {.why = WHY_FOLDED};
    bool comparable = other && other->calling == prototype->calling;
    if (prototype->result_count &&
        !(comparable && holds_for(result_of(prototype), result_of(other))))
        passed->results[0] = disputed;
    // One that is passed another way moves those after it, and a result in memory moves them all.
    bool in_step = comparable && passes_alike(result_of(prototype), result_of(other));
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct type *own = prototype->parameters[i].type;
        in_step = in_step && passes_alike(own, parameter_of(other, i));
        if (!in_step || !holds_for(own, parameter_of(other, i)))
            passed->parameters[i] = disputed;
        else if (i < other->parameter_count && shaper_redacts(shaper, other->parameters[i].name))
            passed->parameters[i] = (struct value_location){.why = WHY_REDACTED};
    }
}

void folded_withhold(struct shaper *shaper, const struct prototype *prototype,
                     const struct folding *folding, struct call_locations *passed) {
    for (size_t i = 0; i < folding->count; i++)
        withhold_against(shaper, prototype, folding->prototypes[i], passed);
}
