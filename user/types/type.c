#include "types/type_build.h"

const struct type type_void = {.kind = TYPE_VOID, .name = "void", .name_hole = 4, .alignment = 1};
const struct type type_unknown = {
    .kind = TYPE_UNKNOWN, .name = "?", .name_hole = 1, .alignment = 1};

const struct type *type_target(const struct type *type) {
    struct type_target *target = type->target;
    if (!target)
        return NULL;
    if (!target->type)
        target->type = target->load(target);
    return target->type;
}

void type_set_target(struct arena *arena, struct type *type, const struct type *target) {
    type->target = ARENA_NEW(arena, struct type_target);
    type->target->type = target;
}

struct type *type_create(struct arena *arena, enum type_kind kind, struct spelling spelling,
                         uint64_t size) {
    bool natural = size && size <= 16 && (size & (size - 1)) == 0;
    struct type type = {.kind = kind, .size = size, .alignment = natural ? size : 1};
    return type_respell(arena, &type, spelling);
}

struct type *type_respell(struct arena *arena, const struct type *type, struct spelling spelling) {
    struct type *copy = arena_copy(arena, type, sizeof *type);
    copy->name = spelling.text;
    copy->name_hole = spelling.hole;
    return copy;
}

// uint8_t, u8, gint8 and their like hold numbers; xmlChar and utf8_t hold text.
static bool names_small_number(const char *name) {
    return strchr(name, '8') && !strcasestr(name, "char") && !strcasestr(name, "utf");
}

struct type *type_create_typedef(struct arena *arena, const struct type *type, const char *name) {
    struct type *alias = type_respell(arena, type, spell_word(name));
    if (alias->character && names_small_number(name))
        alias->character = false;
    return alias;
}

struct type *type_create_pointer(struct arena *arena, const struct type *target) {
    struct spelling spelling = spell_pointer(arena, spelling_of(target), "*");
    struct type *pointer = type_create(arena, TYPE_POINTER, spelling, POINTER_SIZE);
    type_set_target(arena, pointer, target);
    return pointer;
}

struct type *type_create_array(struct arena *arena, const struct type *element, uint64_t count) {
    struct spelling spelling = spell_array(arena, spelling_of(element), count);
    if (element->size && count > MAX_TYPE_SIZE / element->size)
        return type_create(arena, TYPE_UNKNOWN, spelling, 0);
    struct type *array = type_create(arena, TYPE_ARRAY, spelling, count * element->size);
    array->language = element->language;
    array->alignment = element->alignment;
    array->by_reference = element->by_reference;
    array->passing_unsure = element->passing_unsure;
    array->count = count;
    type_set_target(arena, array, element);
    return array;
}

struct type *type_create_complex(struct arena *arena, const struct type *part, const char *name) {
    struct type *complex = type_create(arena, TYPE_COMPLEX, spell_word(name), part->size * 2);
    complex->alignment = part->alignment;
    complex->extended = part->extended;
    type_set_target(arena, complex, part);
    return complex;
}
