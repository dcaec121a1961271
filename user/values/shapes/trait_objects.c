#include "values/shapes/trait_objects.h"

#include "base/order.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "values/shapes/members.h"
#include "values/shapes/rust_errors.h"

enum {
    WORD = 8,
    // A vtable starts with a destructor, a size and an alignment. Some of its methods may be null.
    FIRST_METHOD = 3 * WORD,
    LAST_METHOD_TRIED = 16 * WORD,
};

// ---- Vtables that DWARF does not describe ----

// Whether all of the function's symbols have both texts, however they are mangled. Code that is
// shared with other functions says nothing of a type.
static bool is_named(const struct function *function, const char *first, const char *second) {
    for (size_t i = 0; i < function->symbols.count; i++)
        if (!strstr(function->symbols.items[i], first) ||
            !strstr(function->symbols.items[i], second))
            return false;
    return function->symbols.count;
}

// Appends the vtables that have, at that offset, one of the functions whose addresses are keys of
// `types`.
static void find_by_method(struct object *object, const struct map *types, uint64_t method,
                           vtable_list *vtables) {
    VEC_FOREACH (segment, &object_file(object)->segments) {
        const GElf_Phdr *header = &segment->header;
        if (!types->count || header->p_type != PT_LOAD || !(header->p_flags & PF_W))
            continue;
        uint64_t at = align_up(header->p_vaddr, WORD), end = at + object_bytes(object, at).length;
        for (; at + WORD <= end; at += WORD) {
            const struct type *type = map_get(types, object_pointer_at(object, at));
            if (type)
                VEC_PUSH(vtables, (struct vtable){at - method, type});
        }
    }
}

// The standard library is built without types. It boxes a `String` as its `StringError`.
static void find_string_errors(struct shaper *shaper, vtable_list *vtables) {
    AUTO(map_deinit) struct map types = {0};
    size_t count;
    const struct function *functions = object_functions(shaper->object, &count);
    for (size_t i = 0; i < count; i++) {
        if (!is_named(&functions[i], "StringError", "Debug") ||
            !is_named(&functions[i], "alloc", "boxed"))
            continue;
        const struct type *string =
            debug_info_find_type(shaper->debug_info, "alloc::string::String");
        if (string)
            map_put(&types, functions[i].address, (void *)string);
    }
    // `Debug` is the first of `Error`'s supertraits.
    AUTO(vec_deinit) vtable_list found = {0};
    find_by_method(shaper->object, &types, FIRST_METHOD, &found);
    size_t described = vtables->count;
    VEC_FOREACH (vtable, &found) {
        size_t i = 0;
        while (i < described && vtables->items[i].address != vtable->address)
            i++;
        if (i == described)
            VEC_PUSH(vtables, *vtable);
    }
}

// ---- Tables ----

static int compare_keys(const void *left, const void *right) {
    const struct implementer *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

static bool is_same_type(const struct shape *a, const struct shape *b) {
    return a->type && b->type && text_equal(a->type->name, b->type->name);
}

// Equal vtables of different types may have been merged. Those then tell nothing.
static void fill(struct shaper *shaper, struct implementers *table, const vtable_list *vtables,
                 uint64_t header, struct nesting nesting) {
    struct implementer *items = arena_alloc(shaper->arena, vtables->count * sizeof *items);
    size_t count = 0, kept = 0;
    VEC_FOREACH (vtable, vtables) {
        uint64_t method = object_pointer_at(shaper->object, vtable->address + table->method);
        if (object_function_entered_at(shaper->object, method))
            items[count++] = (struct implementer){vtable_key(vtable->address, method),
                                                  shape_nested(shaper, vtable->type, nesting),
                                                  align_up(header, vtable->type->alignment)};
    }
    if (count)
        qsort(items, count, sizeof *items, compare_keys);
    for (size_t first = 0, next; first < count; first = next) {
        bool sure = true;
        for (next = first + 1; next < count && items[next].key == items[first].key; next++)
            sure &= is_same_type(items[first].shape, items[next].shape);
        if (sure)
            items[kept++] = items[first];
    }
    table->items = items;
    table->count = kept;
}

// Returns true if the table is new, and so must be filled. Its types may hold trait objects of the
// same trait, which then get the table as it is.
static bool find_table(struct shaper *shaper, struct slice trait, uint64_t header,
                       struct nesting nesting, struct implementers **table) {
    AUTO(buf_deinit) struct buf key = {0};
    const uint64_t numbers[] = {header, nesting_key(nesting)};
    buf_add(&key, numbers, sizeof numbers);
    buf_add(&key, trait.data, trait.length);
    *table = text_map_get(&shaper->implementers, key.data, key.length);
    if (*table)
        return false;
    *table = ARENA_NEW(shaper->arena, struct implementers);
    (*table)->method = FIRST_METHOD;
    text_map_put(&shaper->implementers, key.data, key.length, *table);
    return shaper->debug_info && shaper->object;
}

static uint64_t first_method(struct object *object, const vtable_list *vtables) {
    for (uint64_t offset = FIRST_METHOD; offset <= LAST_METHOD_TRIED; offset += WORD)
        VEC_FOREACH (vtable, vtables)
            if (object_function_entered_at(object,
                                           object_pointer_at(object, vtable->address + offset)))
                return offset;
    return FIRST_METHOD;
}

static bool is_error_trait(struct slice trait) {
    AUTO_FREE char *name = str_copy_n(trait.data, trait.length);
    return text_equal(name, "core::error::Error") || text_equal(name, "std::error::Error");
}

const struct shape *shape_of_trait_object(struct shaper *shaper, const struct type *pointer,
                                          const char *pointee, uint64_t header,
                                          struct nesting nesting) {
    struct shape shape = {SHAPE_ADDRESS, .size = pointer->size};
    pointee += *pointee == '(';
    if (!text_starts_with(pointee, "dyn ") ||
        !member_word(pointer, "pointer", &shape.span.pointer) ||
        !member_word(pointer, "vtable", &shape.vtable))
        return NULL;
    struct slice trait = {pointee + strlen("dyn "), strcspn(pointee + strlen("dyn "), "<>), ")};
    bool is_error = is_error_trait(trait);
    if (is_error) {
        nesting = error_nesting();
    } else if (nesting.pointers && !nesting.error) {
        nesting.pointers--;
        nesting.depth = 0;
        nesting.inner = true;
    } else {
        return shape_make(shaper, shape);
    }
    struct implementers *table;
    if (find_table(shaper, trait, header, nesting, &table)) {
        AUTO(vec_deinit) vtable_list vtables = {0};
        debug_info_vtables(shaper->debug_info, trait, &vtables);
        if (is_error)
            find_string_errors(shaper, &vtables);
        table->method = first_method(shaper->object, &vtables);
        fill(shaper, table, &vtables, header, nesting);
    }
    shape.kind = SHAPE_TRAIT_OBJECT;
    shape.follows = shape.deep = true;
    shape.implementers = table;
    return shape_make(shaper, shape);
}

// ---- anyhow ----

// Each of its vtables has an `object_ref<E>`, and DWARF says what `E` is.
static void find_anyhow_vtables(struct shaper *shaper, uint64_t method, vtable_list *vtables) {
    AUTO(map_deinit) struct map types = {0};
    size_t count;
    const struct function *functions = object_functions(shaper->object, &count);
    for (size_t i = 0; i < count; i++) {
        const struct type *type = functions[i].symbols.count == 1 &&
                                          is_named(&functions[i], "6anyhow5error", "10object_ref")
                                      ? debug_info_type_argument(shaper->debug_info, &functions[i])
                                      : NULL;
        if (type)
            map_put(&types, functions[i].address, (void *)type);
    }
    find_by_method(shaper->object, &types, method, vtables);
}

const struct shape *shape_of_anyhow_object(struct shaper *shaper, const struct type *type) {
    struct found pointer = rust_heap_pointer(type);
    if (!pointer.type || pointer.type->kind != TYPE_POINTER)
        return NULL;
    struct found vtable = member_find_within(type_target(pointer.type), "vtable", 0);
    struct found object = member_find_within(type_target(pointer.type), "_object", 0);
    uint64_t method;
    if (!object.type || !vtable.type || vtable.offset || vtable.type->kind != TYPE_POINTER ||
        !member_word(type_target(vtable.type), "object_ref", &method))
        return NULL;
    struct implementers *table;
    if (find_table(shaper, slice_of(type->own_name), object.offset, error_nesting(), &table)) {
        AUTO(vec_deinit) vtable_list vtables = {0};
        table->method = method;
        find_anyhow_vtables(shaper, method, &vtables);
        fill(shaper, table, &vtables, object.offset, error_nesting());
    }
    return shape_make(shaper,
                      (struct shape){SHAPE_TRAIT_OBJECT, .size = type->size, .follows = true,
                                     .deep = true, .span = {.pointer = pointer.offset},
                                     .vtable_first = true, .implementers = table});
}
