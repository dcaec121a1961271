// Steps from a Go interface to what it holds. Its type is known only at run time, so each step has
// a guard on that.
#include "base/text.h"
#include "debuginfo/go_descriptors.h"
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

// ---- Types of the program's ----

static const struct term *holds_type(const struct scope *scope, const struct bound *bound,
                                     uint64_t descriptor) {
    struct arena *arena = scope->shaper->arena;
    const struct term *held = held_type(scope, bound);
    const struct term *wanted = term_make(arena, (struct term){TERM_STATIC, .addend = descriptor});
    return held ? term_is(arena, term_binary(arena, TERM_SUBTRACT, held, wanted), 0) : NULL;
}

static bool is_held_directly(const struct scope *scope, uint64_t descriptor) {
    struct shaper *shaper = scope->shaper;
    shaper->go = shaper->go ?: go_records_load(shaper->arena, scope->subject->object);
    return go_type_at(shaper->go, descriptor).direct;
}

struct error *bound_assert_type(const struct scope *scope, const struct expression *node,
                                struct bound *bound) {
    if (!bound_is_interface(scope, bound))
        return MISTAKE(scope, node, "%s is not an interface", bound_type_name(bound));
    struct debug_info *info = scope->subject->debug_info;
    uint64_t descriptor = go_descriptors_find(debug_info_go_descriptors(info), node->name);
    const struct type *type = descriptor ? debug_info_go_type(info, descriptor) : NULL;
    if (!type)
        return error_hint(MISTAKE(scope, node, "the program has no one type '%s'", node->name),
                          "give its package, as in *fs.PathError, or the whole import path");
    if (type->go_kind == GO_INTERFACE)
        return MISTAKE(scope, node, "%s is an interface; name the type that it holds", node->name);
    take_held(scope, bound, type, is_held_directly(scope, descriptor),
              holds_type(scope, bound, descriptor));
    return NULL;
}

// The struct that an interface's second word points at while it holds this type; or NULL.
static const struct type *struct_behind(const struct scope *scope, uint64_t descriptor) {
    const struct type *type = debug_info_go_type(scope->subject->debug_info, descriptor);
    if (type && type->go_kind == GO_POINTER)
        type = type_target(type);
    else if (type && is_held_directly(scope, descriptor))
        return NULL;
    return type && type->go_kind == GO_STRUCT ? type : NULL;
}

struct error *bound_assert_member(const struct scope *scope, const struct expression *node,
                                  struct bound *bound) {
    struct go_descriptors *descriptors = debug_info_go_descriptors(scope->subject->debug_info);
    uint64_t interface = go_descriptors_find(descriptors, bound_type_name(bound));
    AUTO(known_names_deinit) struct known_names candidates = {0};
    const struct type *found = NULL;
    const struct term *condition = NULL;
    bool several = false;
    size_t count;
    const uint64_t *all = go_descriptors_list(descriptors, &count);
    for (size_t i = 0; i < count; i++) {
        const struct type *type =
            !interface || go_descriptors_implements(descriptors, all[i], interface)
                ? struct_behind(scope, all[i])
                : NULL;
        if (!type || !type_has_member(scope->shaper, type, node->name))
            continue;
        known_names_add(&candidates, debug_info_go_type(scope->subject->debug_info, all[i])->name,
                        NULL);
        several |= found && found != type;
        // A struct and a pointer to it may both have the methods.
        const struct term *holds = holds_type(scope, bound, all[i]);
        if (!several)
            condition =
                condition ? term_make(scope->shaper->arena, (struct term){TERM_ADD, .a = condition,
                                                                          .b = holds, .size = 1})
                          : holds;
        found = type;
    }
    if (!found)
        return MISTAKE(scope, node, "no type that %s can hold has a member '%s'",
                       bound_type_name(bound), node->name);
    if (several)
        return known_names_hint(
            MISTAKE(scope, node,
                    "several types that %s can hold have a member '%s': choose one with .(TYPE)",
                    bound_type_name(bound), node->name),
            "they", &candidates);
    take_held(scope, bound, found, false, condition);
    return NULL;
}
