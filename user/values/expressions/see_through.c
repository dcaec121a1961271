// Steps from the library types of C++, Rust and Go to what they hold.
#include <xxhash.h>

#include "base/text.h"
#include "values/expressions/binding.h"
#include "values/expressions/condition.h"

const struct term *bound_word_at(const struct scope *scope, const struct bound *bound,
                                 uint64_t offset, unsigned size) {
    struct arena *arena = scope->shaper->arena;
    struct value_location rest = location_from(arena, &bound->location, offset);
    const struct term *word = location_word(arena, &rest, size);
    return word && word->kind != TERM_LOAD ? term_bits(arena, word, 0, 8 * size, false) : word;
}

const struct term *term_is(struct arena *arena, const struct term *term, uint64_t value) {
    return term ? term_binary(arena, TERM_BELOW, term_plus(arena, term, -value),
                              term_constant(arena, 1))
                : NULL;
}

void bound_guard(const struct scope *scope, struct bound *bound, const struct term *condition) {
    struct arena *arena = scope->shaper->arena;
    struct value_location guarded = {.why = bound->location.why};
    for (size_t i = 0; i < bound->location.count; i++) {
        struct part part = bound->location.parts[i];
        if (condition && part.term) {
            part.term = term_binary(arena, TERM_GUARD, part.term, condition);
            location_add(arena, &guarded, part);
        } else if (!guarded.why) {
            guarded.why = WHY_LOCATION;
        }
    }
    bound->location = guarded;
}

static void move_to(const struct scope *scope, struct bound *bound, const struct type *type,
                    uint64_t offset) {
    bound->beside_secret |= shaper_finds_secrets(scope->shaper, bound->type);
    bound->type = type;
    bound->location = location_from(scope->shaper->arena, &bound->location, offset);
}

// ---- Variants ----

const struct shape *bound_variant(const struct scope *scope, const struct bound *bound) {
    if (bound->stars || bound->type->kind != TYPE_STRUCT)
        return NULL;
    const struct shape *shape = shape_of_shallow(scope->shaper, bound->type);
    return shape->kind == SHAPE_VARIANT ? shape : NULL;
}

const struct term *bound_holds_case(const struct scope *scope, const struct bound *bound,
                                    size_t index) {
    struct arena *arena = scope->shaper->arena;
    const struct shape *shape = bound_variant(scope, bound);
    const struct field *field = &shape->discriminant;
    const struct term *holds = term_constant(arena, 1);
    if (!field->shape)
        return holds;
    const struct term *tag = bound_word_at(scope, bound, field->offset, field->shape->size);
    if (!tag || !shape->fields[index].otherwise)
        return term_is(arena, tag, shape->fields[index].discriminant);
    // The other cases have a run of values that the member in the tag's place never has.
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < shape->field_count; i++) {
        uint64_t value = shape->fields[i].discriminant;
        lowest = i != index && value < lowest ? value : lowest;
        highest = i != index && value > highest ? value : highest;
    }
    if (lowest > highest || highest - lowest >= shape->field_count)
        return lowest > highest ? holds : NULL;
    return term_binary(arena, TERM_BELOW, term_constant(arena, highest - lowest),
                       term_plus(arena, tag, -lowest));
}

bool bound_select_case(const struct scope *scope, struct bound *bound, size_t index) {
    const struct field *field = &bound_variant(scope, bound)->fields[index];
    const struct type *type = field->shape ? field->shape->type : NULL;
    // The shape of a case with several fields, or a redacted one, is made of no one type.
    if (field->shape && index < bound->type->variant_count) {
        type = bound->type->variants[index].member.type;
        if (type->member_count == 1 && text_equal(type->members[0].name ?: "", "__0"))
            type = type->members[0].type;
    }
    if (!type)
        return false;
    const struct term *holds = bound_holds_case(scope, bound, index);
    move_to(scope, bound, type, field->offset);
    bound_guard(scope, bound, holds);
    bound->secret |= shaper_redacts(scope->shaper, field->name);
    return true;
}

static bool unwrap_option(const struct scope *scope, struct bound *bound) {
    const struct shape *shape = bound_variant(scope, bound);
    if (!shape || shape->field_count != 2)
        return false;
    const char *first = shape->fields[0].name;
    return (text_equal(first, "None") || text_equal(first, "nullopt")) &&
           bound_select_case(scope, bound, 1);
}

// ---- Pointers and wrappers ----

bool bound_is_reference(const struct bound *bound) {
    const struct type *type = bound->type;
    if (bound->stars || type->kind != TYPE_POINTER)
        return false;
    return type->reference ||
           (type->language == LANGUAGE_RUST && type->name && type->name[0] != '*');
}

bool bound_unwrap(const struct scope *scope, struct bound *bound) {
    struct smart_pointer pointer;
    struct found held;
    if (bound->stars)
        return false;
    if (smart_pointer_of_type(bound->type, &pointer)) {
        const struct term *address = bound_word_at(scope, bound, pointer.pointer, 8);
        bound_set_word(scope, bound,
                       address ? term_plus(scope->shaper->arena, address, pointer.target_offset)
                               : NULL);
        bound->type = pointer.target;
        bound->stars = 1;
        return true;
    }
    if (!wrapper_of_type(bound->type, &held))
        return unwrap_option(scope, bound);
    move_to(scope, bound, held.type, held.offset);
    return true;
}

// ---- Sequences ----

// A short string of libc++ lies in the object itself, after a byte that holds twice its length.
static void libcxx_elements(const struct scope *scope, const struct bound *bound,
                            struct elements *elements) {
    struct arena *arena = scope->shaper->arena;
    if (!location_is_memory(&bound->location))
        return;
    const struct term *head = bound_word_at(scope, bound, 0, 1);
    const struct term *on_heap = term_bits(arena, head, 0, 1, false);
    const struct term *inside[] = {term_plus(arena, bound->location.parts->term, 1),
                                   term_bits(arena, head, 1, 7, false)};
    const struct term *outside[] = {bound_word_at(scope, bound, LIBCXX_STRING_POINTER, 8),
                                    bound_word_at(scope, bound, LIBCXX_STRING_LENGTH, 8)};
    for (size_t i = 0; i < 2; i++) {
        const struct term *difference = term_binary(arena, TERM_SUBTRACT, outside[i], inside[i]);
        *(i ? &elements->count : &elements->first) = term_make(
            arena, (struct term){TERM_ADD, .a = inside[i], .size = 1,
                                 .b = term_binary(arena, TERM_MULTIPLY, difference, on_heap)});
    }
}

static const struct term *sequence_length(const struct scope *scope, const struct bound *bound,
                                          const struct span *span,
                                          const struct elements *elements) {
    struct arena *arena = scope->shaper->arena;
    if (span->length_kind == LENGTH_FIXED)
        return term_constant(arena, span->length);
    if (span->length_kind == LENGTH_HEADER)
        return term_load(arena, term_plus(arena, elements->first, -span->length), 8);
    const struct term *length = bound_word_at(scope, bound, span->length, 8);
    if (!length || span->length_kind == LENGTH_COUNT)
        return length;
    // The bytes are a multiple of the size, so a shift and the inverse of its odd part divide them.
    uint64_t size = elements->type->size ?: 1;
    unsigned shift = __builtin_ctzll(size);
    uint64_t odd = size >> shift, inverse = odd;
    while (odd * inverse != 1)
        inverse *= 2 - odd * inverse;
    length = term_binary(arena, TERM_SUBTRACT, length, elements->first);
    length = term_bits(arena, length, shift, 64 - shift, false);
    return odd == 1 ? length
                    : term_binary(arena, TERM_MULTIPLY, length, term_constant(arena, inverse));
}

bool bound_elements(const struct scope *scope, const struct bound *bound,
                    struct elements *elements) {
    static const struct type byte = {TYPE_INTEGER, .name = "unsigned char", .size = 1};
    if (bound->stars || bound->type->kind != TYPE_STRUCT)
        return false;
    const struct shape *shape = shape_of_shallow(scope->shaper, bound->type);
    *elements =
        (struct elements){shape->target ? shape->target->type : &byte, .text = !shape->target};
    if (shape->kind == SHAPE_LIBCXX_STRING) {
        libcxx_elements(scope, bound, elements);
        return true;
    }
    if (shape->kind != SHAPE_SEQUENCE || !elements->type)
        return false;
    elements->first = bound_word_at(scope, bound, shape->span.pointer, 8);
    if (elements->first)
        elements->count = sequence_length(scope, bound, &shape->span, elements);
    return true;
}

// Goes through references and wrappers, and through pointers where the language does. It stops at
// the first thing that is neither.
static struct error *reach_contents(const struct scope *scope, const struct expression *node,
                                    struct bound *bound) {
    for (unsigned layer = 0; layer < MAX_LAYERS; layer++) {
        const struct type *type = bound->type;
        bool go = !bound->stars && type->language == LANGUAGE_GO && type->kind == TYPE_POINTER &&
                  type->go_kind != GO_MAP && type_target(type)->kind != TYPE_VOID;
        if (!go && !bound_is_reference(bound) && !bound_unwrap(scope, bound))
            break;
        if (bound->stars || bound->type == type)
            TRY(bound_dereference(scope, node, bound));
    }
    return NULL;
}

static struct error *select_element(const struct scope *scope, const struct expression *node,
                                    const struct elements *elements, struct bound *bound) {
    struct arena *arena = scope->shaper->arena;
    struct bound index;
    TRY(expression_bind(scope, node->right, &index));
    if (!bound_is_integer(&index))
        return MISTAKE(scope, node->right, "the index must be an integer");
    if (!elements->type->size || elements->type->size > UINT32_MAX)
        return MISTAKE(scope, node, "the size of the elements of %s is unknown",
                       bound_type_name(bound));
    const struct term *number = bound_term(arena, &index);
    bound->type = elements->type;
    bound->secret |= index.secret;
    bound->beside_secret = false;
    if (!number || !elements->first || !elements->count) {
        bound_set_word(scope, bound, NULL);
        return NULL;
    }
    struct term address = {TERM_ADD, .a = elements->first, .b = number,
                           .size = elements->type->size};
    bound->location = location_in_memory(arena, term_make(arena, address));
    bound_guard(scope, bound, term_binary(arena, TERM_BELOW, number, elements->count));
    return NULL;
}

// ---- Containers ----

// NULL if that can't be read.
static const struct term *container_address(const struct scope *scope, const struct bound *bound) {
    if (bound->type->kind == TYPE_POINTER)
        return bound_word_at(scope, bound, 0, 8);
    return location_is_memory(&bound->location) ? bound->location.parts->term : NULL;
}

static bool is_set(const struct type *type) {
    const char *name = type->own_name ?: "", *end = strchrnul(name, '<');
    return end - name >= 3 && strncasecmp(end - 3, "set", 3) == 0;
}

// A map or a set is searched for a key, and a list or a deque for a place.
static struct error *select_entry(const struct scope *scope, const struct expression *node,
                                  const struct container *container, struct bound *bound) {
    struct arena *arena = scope->shaper->arena;
    bool keyed = container->value || is_set(bound->type);
    const struct term *in_hand = term_make(arena, (struct term){TERM_ENTRY, .size = !keyed});
    struct bound entry = {keyed ? container->key : &word_type,
                          .location = keyed ? location_in_memory(arena, in_hand)
                                            : location_of_word(arena, in_hand)};
    struct lookup *lookup = ARENA_NEW(arena, struct lookup);
    const char *text = scope->source->text;
    *lookup = (struct lookup){*container, .id = XXH3_64bits_withSeed(text, strlen(text), node->at) |
                                                1ULL << 63};
    struct bound key;
    TRY(condition_bind_key(scope, &entry, node->right, &key, &lookup->matches));
    const struct term *address = container_address(scope, bound);
    if (!address)
        bound->location.why = bound->location.count ? WHY_LOCATION : bound->location.why;
    // Its `b` is only there to tell which registers the search needs.
    struct term found = {TERM_LOOKUP, .lookup = lookup, .a = address,
                         .b = bound_word_at(scope, &key, 0, 1)};
    bound->location = address ? location_in_memory(arena, term_make(arena, found))
                              : location_refused(bound->location.why, NULL);
    bound->type = container->value ?: container->key;
    bound->secret |= key.secret || (node->right->kind == EXPRESSION_TEXT &&
                                    shaper_redacts(scope->shaper, node->right->name));
    bound->beside_secret = false;
    return NULL;
}

static const struct term *container_length(const struct scope *scope, const struct bound *bound,
                                           const struct container *container) {
    struct arena *arena = scope->shaper->arena;
    if (bound->type->kind != TYPE_POINTER)
        return bound_word_at(scope, bound, container->count, 8);
    // A nil map is empty, so for that one some word is read that is sure to be there, and not used.
    const struct term *map = container_address(scope, bound);
    if (!map)
        return NULL;
    const struct term *nil = term_is(arena, map, 0), *stack = term_register(arena, CPU_SP, 0);
    struct term address = {TERM_ADD, .a = map, .b = term_binary(arena, TERM_MULTIPLY, nil, stack),
                           .size = 1, .addend = container->count};
    return term_binary(arena, TERM_MULTIPLY, term_load(arena, term_make(arena, address), 8),
                       term_is(arena, nil, 0));
}

// ---- Indexes and lengths ----

struct error *bound_index(const struct scope *scope, const struct expression *node,
                          struct bound *bound, bool *done) {
    struct bound inner = *bound;
    TRY(reach_contents(scope, node, &inner));
    struct elements elements;
    struct container container;
    bool is_sequence = bound_elements(scope, &inner, &elements);
    *done = is_sequence || (!inner.stars && container_of_type(inner.type, &container));
    if (*done || (!inner.stars && inner.type->kind == TYPE_ARRAY))
        *bound = inner;
    if (is_sequence)
        return select_element(scope, node, &elements, bound);
    return *done ? select_entry(scope, node, &container, bound) : NULL;
}

struct error *bound_length(const struct scope *scope, const struct expression *node,
                           struct bound *bound) {
    if (bound_target(bound) && bound_target(bound)->kind == TYPE_STRUCT &&
        bound->type->go_kind != GO_MAP)
        TRY(bound_dereference(scope, node, bound));
    TRY(reach_contents(scope, node, bound));
    struct elements elements = {.count = term_constant(scope->shaper->arena, bound->type->count)};
    bool is_array = !bound->stars && bound->type->kind == TYPE_ARRAY && bound->type->count;
    struct container container;
    if (!bound->stars && container_of_type(bound->type, &container) && container.count != NO_OFFSET)
        elements.count = container_length(scope, bound, &container);
    else if (!is_array && !bound_elements(scope, bound, &elements))
        return MISTAKE(scope, node, "%s keeps no length that can be read", bound_type_name(bound));
    bound->type = &word_type;
    bound_set_word(scope, bound, elements.count);
    return NULL;
}
