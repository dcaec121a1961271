// Steps from a Go interface to what it holds. Its type is known only at run time, so each step has
// a guard on that.
#include "base/text.h"
#include "runtimes/go_runtime.h"
#include "types/type_build.h"
#include "values/expressions/binding.h"

bool bound_is_interface(const struct scope *scope, const struct bound *bound) {
    return !bound->stars && bound->type->language == LANGUAGE_GO &&
           bound->type->kind == TYPE_STRUCT &&
           shape_of(scope->shaper, bound->type)->kind == SHAPE_GO_INTERFACE;
}

// The address of the descriptor of the type that it holds, or NULL. It is absent if that is nil.
static const struct term *held_type(const struct scope *scope, const struct bound *bound) {
    struct arena *arena = scope->shaper->arena;
    const struct term *first = bound_word_at(scope, bound, 0, 8);
    if (!first)
        return NULL;
    const struct term *type = shape_of(scope->shaper, bound->type)->has_methods
                                  ? term_load(arena, term_plus(arena, first, GO_ITAB_TYPE), 8)
                                  : first;
    return term_binary(arena, TERM_GUARD, type, first);
}

// `direct` says that the interface holds the value itself, and not its address.
static void take_held(const struct scope *scope, struct bound *bound, const struct type *type,
                      bool direct, const struct term *condition) {
    const struct term *data = bound_word_at(scope, bound, 8, 8);
    bound_set_word(scope, bound, data);
    if (data && !direct)
        bound->location = location_in_memory(scope->shaper->arena, data);
    bound->type = type;
    bound->beside_secret = false;
    bound_guard(scope, bound, condition);
}

// ---- Strings and numbers ----

static const struct type *string_type(struct arena *arena) {
    static const struct type byte = {TYPE_INTEGER, .name = "uint8", .name_hole = 5, .size = 1};
    const struct member members[] = {{"str", type_create_pointer(arena, &byte), .bit_offset = 0},
                                     {"len", &word_type, .bit_offset = 64}};
    struct type string = {TYPE_STRUCT,
                          LANGUAGE_GO,
                          "string",
                          .size = 16,
                          .go_kind = GO_STRING,
                          .members = arena_copy(arena, members, sizeof members),
                          .member_count = ARRAY_SIZE(members)};
    return arena_copy(arena, &string, sizeof string);
}

static const struct type *type_of_kind(struct arena *arena, enum go_kind kind) {
    // From bool to float64: int and uint come before their sized kinds, and uintptr after them.
    static const uint8_t sizes[] = {0, 1, 8, 1, 2, 4, 8, 8, 1, 2, 4, 8, 8, 4, 8};
    if (kind > GO_FLOAT64)
        return kind == GO_STRING ? string_type(arena) : NULL;
    struct type number = {kind >= GO_FLOAT32 ? TYPE_FLOAT : TYPE_INTEGER, LANGUAGE_GO, "a number",
                          .size = sizes[kind], .is_signed = kind > GO_BOOL && kind < GO_UINT};
    return arena_copy(arena, &number, sizeof number);
}

bool bound_select_kind(const struct scope *scope, struct bound *bound, enum go_kind kind) {
    struct arena *arena = scope->shaper->arena;
    const struct type *type = type_of_kind(arena, kind);
    if (!type)
        return false;
    const struct term *held = held_type(scope, bound);
    if (held)
        held =
            term_binary(arena, TERM_AND, term_load(arena, term_plus(arena, held, GO_TYPE_KIND), 1),
                        term_constant(arena, GO_KIND_MASK));
    take_held(scope, bound, type, false, term_is(arena, held, kind));
    return true;
}

struct error *bound_assert_type(const struct scope *scope, const struct expression *node,
                                struct bound *bound) {
    return MISTAKE(scope, node, "the types that %s can hold are unknown", bound_type_name(bound));
}

struct error *bound_assert_member(const struct scope *scope, const struct expression *node,
                                  struct bound *bound) {
    return bound_assert_type(scope, node, bound);
}
