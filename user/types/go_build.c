#include "types/go_build.h"

#include "base/text.h"

static const struct {
    const char *name; // of the predeclared type, if there is one
    enum type_kind kind;
    uint8_t size;
} KINDS[] = {
    [GO_BOOL] = {"bool", TYPE_BOOL, 1},
    [GO_INT] = {"int", TYPE_INTEGER, 8},
    [GO_INT8] = {"int8", TYPE_INTEGER, 1},
    [GO_INT16] = {"int16", TYPE_INTEGER, 2},
    [GO_INT32] = {"int32", TYPE_INTEGER, 4},
    [GO_INT64] = {"int64", TYPE_INTEGER, 8},
    [GO_UINT] = {"uint", TYPE_INTEGER, 8},
    [GO_UINT8] = {"uint8", TYPE_INTEGER, 1},
    [GO_UINT16] = {"uint16", TYPE_INTEGER, 2},
    [GO_UINT32] = {"uint32", TYPE_INTEGER, 4},
    [GO_UINT64] = {"uint64", TYPE_INTEGER, 8},
    [GO_UINTPTR] = {"uintptr", TYPE_INTEGER, 8},
    [GO_FLOAT32] = {"float32", TYPE_FLOAT, 4},
    [GO_FLOAT64] = {"float64", TYPE_FLOAT, 8},
    [GO_COMPLEX64] = {"complex64", TYPE_COMPLEX, 8},
    [GO_COMPLEX128] = {"complex128", TYPE_COMPLEX, 16},
    [GO_ARRAY] = {NULL, TYPE_ARRAY, 0},
    [GO_CHAN] = {NULL, TYPE_POINTER, 8},
    [GO_FUNC] = {NULL, TYPE_POINTER, 8},
    [GO_INTERFACE] = {"any", TYPE_STRUCT, 16},
    [GO_MAP] = {NULL, TYPE_POINTER, 8},
    [GO_POINTER] = {NULL, TYPE_POINTER, 8},
    [GO_SLICE] = {NULL, TYPE_STRUCT, 24},
    [GO_STRING] = {"string", TYPE_STRUCT, 16},
    [GO_STRUCT] = {NULL, TYPE_STRUCT, 0},
    [GO_UNSAFE_POINTER] = {"unsafe.Pointer", TYPE_POINTER, 8},
};

static struct type *predeclared(struct arena *arena, enum go_kind kind) {
    return go_type_create(arena, kind, KINDS[kind].name);
}

// Each member is one word.
static void set_words(struct arena *arena, struct type *type, const struct member *words) {
    type->member_count = type->size / POINTER_SIZE;
    struct member *members = arena_copy(arena, words, type->member_count * sizeof *members);
    for (size_t i = 0; i < type->member_count; i++)
        members[i].bit_offset = i * 8 * POINTER_SIZE;
    type->members = members;
}

static void set_interface_words(struct arena *arena, struct type *type, const char *first) {
    const struct type *pointer = predeclared(arena, GO_UNSAFE_POINTER);
    set_words(arena, type, (struct member[]){{first, .type = pointer}, {"data", .type = pointer}});
}

static void set_slice_words(struct arena *arena, struct type *type, const char *first,
                            struct type_target *element) {
    struct type *pointer = go_type_create(arena, GO_POINTER, "unsafe.Pointer");
    const struct type *count = predeclared(arena, GO_INT);
    pointer->target = element ?: pointer->target;
    set_words(arena, type,
              (struct member[]){
                  {first, .type = pointer}, {"len", .type = count}, {"cap", .type = count}});
}

struct type *go_type_create(struct arena *arena, enum go_kind kind, const char *name) {
    struct type *type = type_create(arena, KINDS[kind].kind, spell_word(name), KINDS[kind].size);
    type->language = LANGUAGE_GO;
    type->own_name = name;
    type->go_kind = kind;
    type->is_signed = kind >= GO_INT && kind <= GO_INT64;
    if (type->size > POINTER_SIZE)
        type->alignment = POINTER_SIZE;
    if (type->kind == TYPE_POINTER || kind == GO_ARRAY) {
        type_set_target(arena, type, &type_void);
    } else if (type->kind == TYPE_COMPLEX) {
        type->alignment = type->size / 2;
        type_set_target(arena, type,
                        predeclared(arena, kind == GO_COMPLEX64 ? GO_FLOAT32 : GO_FLOAT64));
    } else if (kind == GO_STRING) {
        struct type_target *byte = ARENA_NEW(arena, struct type_target);
        byte->type = predeclared(arena, GO_UINT8);
        set_slice_words(arena, type, "str", byte);
    } else if (kind == GO_SLICE) {
        set_slice_words(arena, type, "array", NULL);
    } else if (kind == GO_INTERFACE) {
        set_interface_words(arena, type, "_type");
    }
    return type;
}

void go_type_set_target(struct arena *arena, struct type *type, struct type_target *target) {
    if (type->go_kind == GO_SLICE)
        set_slice_words(arena, type, "array", target);
    else
        type->target = target;
}

void go_type_give_methods(struct arena *arena, struct type *interface) {
    set_interface_words(arena, interface, "tab");
}

struct type *go_type_predeclared(struct arena *arena, const char *name) {
    if (text_equal(name, "error")) {
        struct type *error = go_type_create(arena, GO_INTERFACE, "error");
        go_type_give_methods(arena, error);
        return error;
    }
    name = text_equal(name, "byte") ? "uint8" : text_equal(name, "rune") ? "int32" : name;
    for (enum go_kind kind = GO_BOOL; kind <= GO_UNSAFE_POINTER; kind++)
        if (KINDS[kind].name && text_equal(KINDS[kind].name, name))
            return predeclared(arena, kind);
    return NULL;
}
