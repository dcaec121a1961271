// The types of the C++, Rust and Go libraries that are shown as what they stand for.
#include "values/shapes/shape.h"

#include "base/text.h"
#include "values/shapes/containers.h"

// With a NULL `element`, the elements are of the type that `pointer` points at.
static const struct shape *sequence_of_members(struct shaper *shaper, const struct type *type,
                                               struct found pointer, struct found length,
                                               const struct type *element, struct nesting nesting) {
    if (!pointer.type || !length.type || pointer.type->kind != TYPE_POINTER ||
        length.type->size != 8)
        return NULL;
    struct span span = {pointer.offset, length.offset,
                        .length_kind =
                            length.type->kind == TYPE_POINTER ? LENGTH_END : LENGTH_COUNT};
    return shape_sequence(shaper, type->size, span, element ? element : type_target(pointer.type),
                          nesting);
}

// ---- C++ ----

bool type_is_cxx_container(const struct type *type) {
    return type_after_std(type, "basic_string<") || type_after_std(type, "vector<");
}

// The first of the template arguments that start at `text`.
static const char *first_argument(struct arena *arena, const char *text) {
    size_t length = 0;
    for (int depth = 0; text[length] && (depth || !strchr(",>", text[length])); length++)
        depth += (text[length] == '<') - (text[length] == '>');
    return arena_string_n(arena, text, length);
}

static const struct type *find_type(struct shaper *shaper, const char *name) {
#define INTEGER(spelling, bytes, sign)                                                             \
    { TYPE_INTEGER, .own_name = (spelling), .size = (bytes), .is_signed = (sign) }
    static const struct type builtin[] = {
        {TYPE_INTEGER, .own_name = "char", .size = 1, .is_signed = true, .character = true},
        {TYPE_FLOAT, .own_name = "float", .size = 4},
        {TYPE_FLOAT, .own_name = "double", .size = 8},
        INTEGER("unsigned char", 1, false),
        INTEGER("short", 2, true),
        INTEGER("unsigned short", 2, false),
        INTEGER("int", 4, true),
        INTEGER("unsigned int", 4, false),
        INTEGER("long", 8, true),
        INTEGER("unsigned long", 8, false),
        INTEGER("long long", 8, true),
        INTEGER("unsigned long long", 8, false),
    };
#undef INTEGER
    for (size_t i = 0; i < ARRAY_SIZE(builtin); i++)
        if (text_equal(builtin[i].own_name, name))
            return &builtin[i];
    const struct type *type =
        shaper->debug_info ? debug_info_find_type(shaper->debug_info, name) : NULL;
    if (type)
        return type;
    struct type declared = {TYPE_STRUCT, LANGUAGE_CXX, name, name, .incomplete = true};
    return arena_copy(shaper->arena, &declared, sizeof declared);
}

// Under libstdc++'s old ABI a string is one pointer, to characters that follow a header.
static const struct shape *cxx_shared_string(struct shaper *shaper, const struct type *element,
                                             struct nesting nesting) {
    struct span span = {.pointer = 0, .length = 24, .length_kind = LENGTH_HEADER};
    return shape_sequence(shaper, 8, span, element, nesting);
}

// clang may only declare the plain strings, so they are known by their names.
static const struct shape *cxx_string(struct shaper *shaper, const struct type *type,
                                      struct nesting nesting) {
    if (strstr(type->own_name, "std::allocator<char>") ||
        strstr(type->own_name, "std::__1::allocator<char>")) {
        if (text_starts_with(type->own_name, "std::__1::"))
            return shape_make(shaper,
                              (struct shape){SHAPE_LIBCXX_STRING, .size = 24, .follows = true});
        if (text_starts_with(type->own_name, "std::__cxx11::"))
            return shape_sequence(shaper, 32, (struct span){.pointer = 0, .length = 8}, NULL,
                                  nesting);
        if (type->incomplete)
            return cxx_shared_string(shaper, NULL, nesting);
    }
    struct found pointer = member_find(type, "_M_p");
    if (type->size == 8 && pointer.type && pointer.type->kind == TYPE_POINTER)
        return cxx_shared_string(shaper, type_target(pointer.type), nesting);
    return sequence_of_members(shaper, type, pointer, member_find(type, "_M_string_length"), NULL,
                               nesting);
}

static const struct shape *cxx_vector(struct shaper *shaper, const struct type *type,
                                      const char *arguments, struct nesting nesting) {
    if (text_starts_with(arguments, "bool,"))
        return NULL;
    if (!type->incomplete) {
        bool gnu = member_find(type, "_M_start").type;
        return sequence_of_members(shaper, type, member_find(type, gnu ? "_M_start" : "__begin_"),
                                   member_find(type, gnu ? "_M_finish" : "__end_"), NULL, nesting);
    }
    const char *name = first_argument(shaper->arena, arguments);
    const char *rest = arguments + strlen(name);
    if (!text_starts_with(rest, ", std::allocator<") &&
        !text_starts_with(rest, ", std::__1::allocator<"))
        return NULL;
    const struct type *element =
        type->template_type_count ? type->template_types[0] : find_type(shaper, name);
    return shape_sequence(shaper, 24,
                          (struct span){.pointer = 0, .length = 8, .length_kind = LENGTH_END},
                          element, nesting);
}

static const struct shape *cxx_string_view(struct shaper *shaper, const struct type *type,
                                           struct nesting nesting) {
    bool libcxx = text_starts_with(type->own_name, "std::__1::");
    struct span span = {.pointer = libcxx ? 0 : 8, .length = libcxx ? 8 : 0};
    return shape_sequence(shaper, 16, span, NULL, nesting);
}

// A span whose extent is fixed holds only a pointer, and its name ends with the extent.
static const struct shape *cxx_span(struct shaper *shaper, const struct type *type,
                                    struct nesting nesting) {
    // The names in libstdc++, in libc++, and in older versions of libc++.
    static const char *const members[][2] = {
        {"_M_ptr", "_M_extent_value"}, {"__data_", "__size_"}, {"__data", "__size"}};
    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        struct found pointer = member_find_within(type, members[i][0], 0);
        if (!pointer.type || pointer.type->kind != TYPE_POINTER)
            continue;
        struct found length = member_find_within(type, members[i][1], 1);
        if (length.type)
            return sequence_of_members(shaper, type, pointer, length, NULL, nesting);
        const char *extent = strrchr(type->own_name, ',');
        char *end = NULL;
        struct span span = {pointer.offset, extent ? strtoull(extent + 1, &end, 10) : 0,
                            .length_kind = LENGTH_FIXED};
        if (extent && end != extent + 1)
            return shape_sequence(shaper, type->size, span, type_target(pointer.type), nesting);
    }
    return NULL;
}

static const struct shape *cxx_optional(struct shaper *shaper, const struct type *type,
                                        struct nesting nesting) {
    bool gnu = member_find(type, "_M_engaged").type;
    struct found engaged = member_find(type, gnu ? "_M_engaged" : "__engaged_");
    struct found value = member_find(type, gnu ? "_M_value" : "__val_");
    if (!engaged.type || !value.type)
        return NULL;
    const struct field cases[] = {
        {"nullopt", .shape = shape_plain(shaper, SHAPE_NULL, 0), .discriminant = 0},
        {"value", .shape = shape_nested(shaper, value.type, nesting), .offset = value.offset,
         .discriminant = 1},
    };
    struct field tag = {.shape = shape_plain(shaper, SHAPE_INTEGER, 1), .offset = engaged.offset};
    return shape_make(shaper,
                      (struct shape){SHAPE_VARIANT, .size = type->size, .unnamed_cases = true,
                                     .fields = arena_copy(shaper->arena, cases, sizeof cases),
                                     .field_count = ARRAY_SIZE(cases), .discriminant = tag});
}

static const struct shape *cxx_smart_pointer(struct shaper *shaper, const struct type *type,
                                             const struct type *target, struct nesting nesting) {
    struct shape shape = target->character ? (struct shape){.kind = SHAPE_ADDRESS}
                                           : *shape_pointer(shaper, target, nesting);
    shape.size = type->size;
    return shape_make(shaper, shape);
}

static const struct shape *cxx_shape(struct shaper *shaper, const struct type *type,
                                     struct nesting nesting) {
    const char *arguments = type_after_std(type, "vector<");
    if (arguments)
        return cxx_vector(shaper, type, arguments, nesting);
    if (type_after_std(type, "basic_string<"))
        return cxx_string(shaper, type, nesting);
    if (type_after_std(type, "basic_string_view<char,"))
        return cxx_string_view(shaper, type, nesting);
    if (type_after_std(type, "span<"))
        return cxx_span(shaper, type, nesting);
    if (type_after_std(type, "optional<"))
        return cxx_optional(shaper, type, nesting);
    struct smart_pointer pointer;
    if (smart_pointer_of_type(type, &pointer))
        return cxx_smart_pointer(shaper, type, pointer.target, nesting);
    if (type_after_std(type, "array<") && type->member_count == 1 &&
        type->members[0].type->kind == TYPE_ARRAY)
        return shape_nested(shaper, type->members[0].type, nesting);
    return NULL;
}

// ---- Rust ----

static const struct shape *rust_shape(struct shaper *shaper, const struct type *type,
                                      struct nesting nesting) {
    static const struct type byte = {TYPE_INTEGER, .size = 1};
    const char *name = type->own_name ? type->own_name : "";
    const char *pointee = rust_pointee(type);
    bool text = rust_names_text(pointee);
    if (text || pointee[0] == '[')
        return sequence_of_members(shaper, type, member_find(type, "data_ptr"),
                                   member_find(type, "length"), text ? &byte : NULL, nesting);
    if (text_equal(name, "alloc::string::String") || text_equal(name, "std::path::PathBuf") ||
        text_equal(name, "std::ffi::os_str::OsString"))
        return sequence_of_members(shaper, type, rust_heap_pointer(type), member_find(type, "len"),
                                   &byte, nesting);
    if (text_starts_with(name, "alloc::vec::Vec<") && type->template_type_count)
        return sequence_of_members(shaper, type, rust_heap_pointer(type), member_find(type, "len"),
                                   type->template_types[0], nesting);
    return NULL;
}

// ---- Go ----

static const struct shape *go_shape(struct shaper *shaper, const struct type *type,
                                    struct nesting nesting) {
    if (type->go_kind == GO_STRING || type->go_kind == GO_SLICE) {
        struct found pointer =
            member_find_within(type, type->go_kind == GO_STRING ? "str" : "array", 0);
        return sequence_of_members(shaper, type, pointer, member_find_within(type, "len", 0), NULL,
                                   nesting);
    }
    bool has_methods = member_find_within(type, "tab", 0).type;
    bool is_interface = type->go_kind == GO_INTERFACE ||
                        (type->own_name && (text_equal(type->own_name, "runtime.iface") ||
                                            text_equal(type->own_name, "runtime.eface")));
    if (!is_interface || type->size != 16)
        return NULL;
    return shape_make(shaper,
                      (struct shape){SHAPE_GO_INTERFACE, .size = 16, .follows = true,
                                     .has_methods = has_methods, .deep = nesting.deep,
                                     .pointers = nesting.pointers,
                                     .error = type->name && text_equal(type->name, "error")});
}

const struct shape *shape_of_library_type(struct shaper *shaper, const struct type *type,
                                          struct nesting nesting) {
    if (nesting.overlaid && !type->incomplete)
        return NULL;
    if (type->language == LANGUAGE_RUST)
        return rust_shape(shaper, type, nesting);
    if (type->language == LANGUAGE_GO)
        return go_shape(shaper, type, nesting);
    return cxx_shape(shaper, type, nesting);
}
