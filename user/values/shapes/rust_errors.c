#include "values/shapes/rust_errors.h"

#include "base/text.h"
#include "values/shapes/members.h"
#include "values/shapes/trait_objects.h"

// The texts of the enumerators of `io::ErrorKind`, `IntErrorKind` and `FloatErrorKind`.
struct wording {
    const char *enumerator, *text;
};

static const struct wording io_kinds[] = {
    {"AddrInUse", "address in use"},
    {"AddrNotAvailable", "address not available"},
    {"AlreadyExists", "entity already exists"},
    {"ArgumentListTooLong", "argument list too long"},
    {"BrokenPipe", "broken pipe"},
    {"ConnectionAborted", "connection aborted"},
    {"ConnectionRefused", "connection refused"},
    {"ConnectionReset", "connection reset"},
    {"Deadlock", "deadlock"},
    {"DirectoryNotEmpty", "directory not empty"},
    {"ExecutableFileBusy", "executable file busy"},
    {"FileTooLarge", "file too large"},
    {"HostUnreachable", "host unreachable"},
    {"Interrupted", "operation interrupted"},
    {"InvalidData", "invalid data"},
    {"InvalidFilename", "invalid filename"},
    {"InvalidInput", "invalid input parameter"},
    {"IsADirectory", "is a directory"},
    {"NetworkDown", "network down"},
    {"NetworkUnreachable", "network unreachable"},
    {"NotADirectory", "not a directory"},
    {"NotConnected", "not connected"},
    {"NotFound", "entity not found"},
    {"NotSeekable", "seek on unseekable file"},
    {"Other", "other error"},
    {"OutOfMemory", "out of memory"},
    {"PermissionDenied", "permission denied"},
    {"ReadOnlyFilesystem", "read-only filesystem or storage medium"},
    {"ResourceBusy", "resource busy"},
    {"StaleNetworkFileHandle", "stale network file handle"},
    {"StorageFull", "no storage space"},
    {"TimedOut", "timed out"},
    {"TooManyLinks", "too many links"},
    {"Uncategorized", "uncategorized error"},
    {"UnexpectedEof", "unexpected end of file"},
    {"Unsupported", "unsupported"},
    {"WouldBlock", "operation would block"},
    {"WriteZero", "write zero"},
    {NULL, NULL},
};

static const struct wording integer_kinds[] = {
    {"Empty", "cannot parse integer from empty string"},
    {"InvalidDigit", "invalid digit found in string"},
    {"NegOverflow", "number too small to fit in target type"},
    {"PosOverflow", "number too large to fit in target type"},
    {"Zero", "number would be zero for non-zero type"},
    {NULL, NULL},
};

static const struct wording float_kinds[] = {
    {"Empty", "cannot parse float from empty string"},
    {"Invalid", "invalid float literal"},
    {NULL, NULL},
};

// ---- Messages ----

static const struct shape *message(struct shaper *shaper, uint64_t size, const struct field *fields,
                                   size_t count) {
    return shape_make(shaper, (struct shape){SHAPE_MESSAGE, .size = size, .field_count = count,
                                             .fields = arena_copy(shaper->arena, fields,
                                                                  count * sizeof *fields)});
}

// Its shape is NULL if there is no such member.
static struct field member_field(struct shaper *shaper, const struct type *type, const char *name) {
    struct found found = member_find_within(type, name, 0);
    const struct shape *shape = !found.type ? NULL
                                : shaper_redacts(shaper, name)
                                    ? shape_unreadable(shaper, WHY_REDACTED)
                                    : shape_nested(shaper, found.type, error_nesting());
    return (struct field){name, .shape = shape, .offset = found.offset};
}

// The text of one member, and then that of another unless `cause` is NULL.
static const struct shape *message_of_members(struct shaper *shaper, const struct type *type,
                                              const char *name, const char *cause) {
    const struct field fields[] = {member_field(shaper, type, name),
                                   member_field(shaper, type, cause ? cause : name)};
    return fields[0].shape && fields[1].shape ? message(shaper, type->size, fields, cause ? 2 : 1)
                                              : NULL;
}

// An enum with no name, whose enumerators are texts. Those that have none keep their names.
static const struct shape *worded_enum(struct shaper *shaper, const struct type *type,
                                       const struct wording *wordings) {
    if (!type || type->kind != TYPE_ENUM)
        return NULL;
    struct type *worded = arena_copy(shaper->arena, type, sizeof *type);
    struct enumerator *enumerators =
        arena_copy(shaper->arena, type->enumerators, type->enumerator_count * sizeof *enumerators);
    for (size_t i = 0; i < type->enumerator_count; i++)
        for (const struct wording *wording = wordings; wording->enumerator; wording++)
            if (text_equal(type->enumerators[i].name, wording->enumerator))
                enumerators[i].name = wording->text;
    worded->enumerators = enumerators;
    worded->own_name = NULL;
    return shape_nested(shaper, worded, error_nesting());
}

static const struct shape *message_of_kind(struct shaper *shaper, const struct type *type,
                                           const struct wording *wordings) {
    struct found kind = member_find_within(type, "kind", 0);
    struct field field = {"kind", .shape = worded_enum(shaper, kind.type, wordings),
                          .offset = kind.offset};
    return field.shape ? message(shaper, type->size, &field, 1) : NULL;
}

// ---- io::Error ----

// The type of what that case of an enum holds.
static const struct type *case_type(const struct type *type, const char *name) {
    for (size_t i = 0; type && i < type->variant_count; i++)
        if (text_equal(type->variants[i].member.name, name))
            return member_find_within(type->variants[i].member.type, "__0", 0).type;
    return NULL;
}

// A pointer, with `tag` added to it, to a struct whose text is one of its members.
static const struct shape *tagged_pointer(struct shaper *shaper, const struct type *pointer,
                                          uint64_t tag, const char *member) {
    const struct type *raw =
        !pointer || pointer->kind == TYPE_POINTER ? pointer : rust_heap_pointer(pointer).type;
    const struct shape *target = raw && raw->kind == TYPE_POINTER
                                     ? message_of_members(shaper, type_target(raw), member, NULL)
                                     : NULL;
    return target ? shape_make(shaper, (struct shape){SHAPE_POINTER, .size = 8, .follows = true,
                                                      .target = target, .span = {.header = -tag}})
                  : shape_unreadable(shaper, WHY_TYPE);
}

// It is one word, whose two lowest bits say which case of `ErrorData` is packed into the rest. The
// word's `PhantomData` names that enum.
static const struct shape *io_error(struct shaper *shaper, const struct type *type) {
    enum {
        TAG_BITS = 2,
        HIGH_HALF = 4,
    };
    const struct type *data = type_argument(member_at(type, "repr.__1").type, 0);
    const struct shape *kind = worded_enum(shaper, case_type(data, "Simple"), io_kinds);
    if (type->size != sizeof(uint64_t) || !kind)
        return NULL;
    struct field code = {
        "code",
        .shape = shape_make(shaper, (struct shape){SHAPE_INTEGER, .size = 4, .is_signed = true})};
    struct shape os_error = *message(shaper, code.shape->size, &code, 1);
    os_error.os_error = true;
    const struct field cases[] = {
        {"SimpleMessage", .discriminant = 0,
         .shape = tagged_pointer(shaper, case_type(data, "SimpleMessage"), 0, "message")},
        {"Custom", .discriminant = 1,
         .shape = tagged_pointer(shaper, case_type(data, "Custom"), 1, "error")},
        {"Os", .discriminant = 2, .shape = shape_make(shaper, os_error), .offset = HIGH_HALF},
        {"Simple", .discriminant = 3, .shape = kind, .offset = HIGH_HALF},
    };
    struct shape tag = {SHAPE_INTEGER, .size = 1, .bit_count = TAG_BITS};
    struct shape packed = {SHAPE_VARIANT,
                           .size = type->size,
                           .unnamed_cases = true,
                           .fields = arena_copy(shaper->arena, cases, sizeof cases),
                           .field_count = ARRAY_SIZE(cases),
                           .discriminant = {.shape = shape_make(shaper, tag)}};
    return message(shaper, type->size, &(struct field){"repr", .shape = shape_make(shaper, packed)},
                   1);
}

// ---- Any error ----

const struct shape *shape_of_known_error(struct shaper *shaper, const struct type *type,
                                         struct nesting nesting) {
    const char *name = type->own_name && type->kind == TYPE_STRUCT ? type->own_name : "";
    if (text_equal(name, "std::io::error::Error") || text_equal(name, "core::io::error::Error"))
        return io_error(shaper, type);
    if (text_equal(name, "anyhow::Error")) {
        struct field object = {"inner", .shape = shape_of_anyhow_object(shaper, type)};
        return object.shape ? message(shaper, type->size, &object, 1) : NULL;
    }
    // The members of the others can be read, so outside an error they are shown.
    if (!nesting.error)
        return NULL;
    if (text_starts_with(name, "anyhow::wrapper::") ||
        (text_starts_with(name, "alloc::boxed::") && text_ends_with(name, "::StringError")))
        return message_of_members(shaper, type, "__0", NULL);
    if (text_starts_with(name, "anyhow::error::ContextError<"))
        return message_of_members(shaper, type, "context", "error");
    if (text_starts_with(name, "core::num::") && text_ends_with(name, "::ParseIntError"))
        return message_of_kind(shaper, type, integer_kinds);
    if (text_starts_with(name, "core::num::") && text_ends_with(name, "::ParseFloatError"))
        return message_of_kind(shaper, type, float_kinds);
    return NULL;
}

const struct shape *shape_of_result_error(struct shaper *shaper, const struct type *type) {
    bool is_result = type_name_starts(type, "core::result::Result<");
    const char *name = is_result                                           ? "Err"
                       : type_name_starts(type, "core::task::poll::Poll<") ? "Ready"
                       : type_name_starts(type, "core::option::Option<")   ? "Some"
                                                                           : "";
    const struct type *held = case_type(type, name);
    const struct shape *error = !held || shaper_redacts(shaper, name) ? NULL
                                : is_result ? shape_nested(shaper, held, error_nesting())
                                            : shape_of_result_error(shaper, held);
    if (!error)
        return NULL;
    struct shape shape = *shape_variants(shaper, type, (struct nesting){0});
    if (shape.kind != SHAPE_VARIANT)
        return NULL;
    struct field *cases =
        arena_copy(shaper->arena, shape.fields, shape.field_count * sizeof *cases);
    for (size_t i = 0; i < shape.field_count; i++)
        cases[i].shape = text_equal(cases[i].name, name) ? error : NULL;
    shape.fields = cases;
    shape.follows = false;
    shape.result = true;
    return shape_make(shaper, shape);
}
