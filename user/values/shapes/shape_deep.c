// The types that are shown as what they stand for only from --depth 2 on, and within errors.
#include "base/text.h"
#include "values/shapes/containers.h"
#include "values/shapes/rust_errors.h"
#include "values/shapes/trait_objects.h"

enum {
    MAX_ALTERNATIVES = 256
};

static const struct shape *variant(struct shaper *shaper, uint64_t size, struct found tag,
                                   const struct field *cases, size_t count) {
    struct shape shape = {SHAPE_VARIANT, .size = size, .unnamed_cases = true, .field_count = count,
                          .fields = arena_copy(shaper->arena, cases, count * sizeof *cases)};
    if (tag.type)
        shape.discriminant = (struct field){
            .shape = shape_plain(shaper, SHAPE_INTEGER, tag.type->size), .offset = tag.offset};
    return shape_make(shaper, shape);
}

const struct shape *shape_around(struct shaper *shaper, uint64_t size, const struct shape *held,
                                 uint64_t offset) {
    if (held->kind == SHAPE_UNREADABLE || (!offset && held->size == size))
        return held;
    struct field only = {"", .shape = held, .offset = offset};
    return variant(shaper, size, (struct found){0}, &only, 1);
}

const struct shape *shape_deep_pointer(struct shaper *shaper, uint64_t size, struct span span,
                                       const struct type *target, struct nesting nesting) {
    struct shape shape = {SHAPE_ADDRESS, .size = size, .span = span};
    if (!nesting.pointers || nesting.overlaid || target->kind == TYPE_VOID)
        return shape_make(shaper, shape);
    nesting.pointers--;
    nesting.depth = 0;
    nesting.inner = true;
    const struct shape *followed = shape_nested(shaper, target, nesting);
    if (followed->kind != SHAPE_UNREADABLE) {
        shape.kind = SHAPE_POINTER;
        shape.follows = shape.deep = true;
        shape.target = followed;
    }
    return shape_make(shaper, shape);
}

static const struct shape *container_shape(struct shaper *shaper, const struct type *type,
                                           const struct container *container,
                                           struct nesting nesting) {
    struct shape shape = {SHAPE_CONTAINER, .size = type->size, .deep = true,
                          .container = arena_copy(shaper->arena, container, sizeof *container)};
    nesting.inner = true;
    // If it lies too deep, nothing is sent, and it shows as cut.
    shape.follows = nesting_enter_sequence(&nesting);
    if (shape.follows) {
        shape.target = shape_nested(shaper, container->key, nesting);
        shape.value = container->value ? shape_nested(shaper, container->value, nesting) : NULL;
    }
    return shape_make(shaper, shape);
}

// ---- C++ ----

static bool is_tag(struct found tag) {
    return tag.type && tag.type->size >= 1 && tag.type->size <= sizeof(uint64_t);
}

// libstdc++ keeps an alternative that has a destructor in a buffer of bytes.
static const struct type *alternative_in(struct found head) {
    struct found stored = member_at(head.type, "_M_storage|__value");
    return stored.type && type_name_starts(stored.type, "__gnu_cxx::__aligned_membuf<")
               ? type_argument(stored.type, 0)
               : stored.type;
}

// Both libraries keep the alternatives in a union of the first and a union of the rest.
static const struct shape *cxx_variant(struct shaper *shaper, const struct type *type,
                                       struct nesting nesting) {
    struct found tag = member_at(type, "_M_index|__index"), rest = member_at(type, "_M_u|__data");
    AUTO(vec_deinit) VEC(struct field) cases = {0};
    uint64_t offset = rest.offset;
    for (; rest.type && cases.count < MAX_ALTERNATIVES;
         rest = member_at(rest.type, "_M_rest|__tail")) {
        struct found head = member_at(rest.type, "_M_first|__head");
        if (!head.type)
            break;
        const struct type *alternative = alternative_in(head);
        const struct shape *shape = !alternative ? shape_unreadable(shaper, WHY_TYPE)
                                    : type_after_std(alternative, "monostate")
                                        ? shape_plain(shaper, SHAPE_NULL, 0)
                                        : shape_nested(shaper, alternative, nesting);
        VEC_PUSH(&cases,
                 (struct field){"", .shape = shape, .offset = offset, .discriminant = cases.count});
    }
    return is_tag(tag) && cases.count ? variant(shaper, type->size, tag, cases.items, cases.count)
                                      : NULL;
}

static const struct shape *cxx_expected(struct shaper *shaper, const struct type *type,
                                        struct nesting nesting) {
    struct found tag = member_at(type, "_M_has_value|__has_val_");
    struct found error = member_at(type, "_M_unex|__unex_");
    if (!is_tag(tag) || !error.type)
        return NULL;
    bool is_void = type_after_std(type, "expected<void,");
    // The value lies where the error does.
    const struct type *value = type_argument(type, 0);
    if (!is_void && !value)
        return NULL;
    struct field unexpected = {"unexpected", shape_key(shaper->arena, "unexpected"),
                               .shape = shape_nested(shaper, error.type, nesting)};
    struct shape wrapped = {SHAPE_RECORD, .size = unexpected.shape->size, .field_count = 1,
                            .fields = arena_copy(shaper->arena, &unexpected, sizeof unexpected)};
    const struct field cases[] = {
        {"unexpected", .shape = shape_make(shaper, wrapped), .offset = error.offset},
        {"value", .offset = error.offset, .discriminant = 1,
         .shape =
             is_void ? shape_plain(shaper, SHAPE_NULL, 0) : shape_nested(shaper, value, nesting)},
    };
    return variant(shaper, type->size, tag, cases, ARRAY_SIZE(cases));
}

// ---- Rust ----

// The enum's own shape, without the names of its cases.
static const struct shape *rust_cow(struct shaper *shaper, const struct type *type,
                                    struct nesting nesting) {
    struct shape shape = *shape_variants(shaper, type, nesting);
    shape.unnamed_cases = true;
    for (size_t i = 0; i < shape.field_count; i++)
        if (!shape.fields[i].shape)
            return NULL;
    return shape_make(shaper, shape);
}

// `Rc<str>`, `Arc<[T]>` and `Arc<dyn Trait>`, whose contents follow two counts.
static const struct shape *rust_counted_unsized(struct shaper *shaper, const struct type *type,
                                                struct nesting nesting) {
    struct found fat = rust_heap_pointer(type);
    if (!fat.type)
        return NULL;
    struct found pointer = member_at(fat.type, "data_ptr|pointer");
    if (!pointer.type || pointer.type->kind != TYPE_POINTER)
        return NULL;
    // rustc describes a slice as its element.
    const struct type *element = type_argument(type, 0);
    struct found length = member_find_within(fat.type, "length", 0);
    const char *argument = strchr(type->own_name, '<') + 1;
    const struct shape *shape = NULL;
    struct span span = {pointer.offset, length.offset, .header = 2 * sizeof(uint64_t)};
    if (!length.type) {
        shape = shape_of_trait_object(shaper, fat.type, argument, span.header, nesting);
    } else if (*argument == '[' && element) {
        span.header = align_up(span.header, element->alignment);
        shape = shape_sequence(shaper, fat.type->size, span, element, nesting);
    } else if (rust_names_text(argument)) {
        shape = shape_sequence(shaper, fat.type->size, span, NULL, nesting);
    }
    return shape ? shape_around(shaper, type->size, shape, fat.offset) : NULL;
}

static const struct shape *rust_deep_shape(struct shaper *shaper, const struct type *type,
                                           struct nesting nesting) {
    const char *pointee = rust_pointee(type);
    if (type_name_starts(type, "alloc::borrow::Cow<") && type->variant_count)
        return rust_cow(shaper, type, nesting);
    if (type_name_starts(type, "alloc::rc::Rc<") || type_name_starts(type, "alloc::sync::Arc<"))
        return rust_counted_unsized(shaper, type, nesting);
    if (type->kind == TYPE_STRUCT && *pointee && member_find_within(type, "vtable", 0).type)
        return shape_of_trait_object(shaper, type, pointee, 0, nesting);
    return shape_of_known_error(shaper, type, nesting);
}

// ---- Any type ----

// Whether it is a pointer to just one thing, even if that is a byte.
static bool is_reference(const struct type *type) {
    return type->kind == TYPE_POINTER &&
           (type->reference || type_name_starts(type, "&") ||
            type_name_starts(type, "alloc::boxed::Box<") || type->go_kind == GO_POINTER);
}

const struct shape *shape_of_deep_type(struct shaper *shaper, const struct type *type,
                                       struct nesting nesting) {
    struct container container;
    struct smart_pointer pointer;
    struct found held;
    if (nesting.overlaid)
        return NULL;
    if (container_of_type(type, &container))
        return container_shape(shaper, type, &container, nesting);
    if (is_reference(type))
        return shape_deep_pointer(shaper, type->size, (struct span){0}, type_target(type), nesting);
    if (smart_pointer_of_type(type, &pointer))
        return shape_deep_pointer(shaper, type->size,
                                  (struct span){pointer.pointer, .header = pointer.target_offset},
                                  pointer.target, nesting);
    if (wrapper_of_type(type, &held))
        return shape_around(shaper, type->size, shape_nested(shaper, held.type, nesting),
                            held.offset);
    if (type_after_std(type, "variant<"))
        return cxx_variant(shaper, type, nesting);
    if (type_after_std(type, "expected<"))
        return cxx_expected(shaper, type, nesting);
    return type->language == LANGUAGE_RUST ? rust_deep_shape(shaper, type, nesting) : NULL;
}
