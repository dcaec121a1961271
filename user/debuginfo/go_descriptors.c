#include "debuginfo/go_descriptors.h"

#include <xxhash.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "elf/go_module.h"
#include "types/go_build.h"

// The layout, which has been the same since Go 1.17 unless a version is named.
enum {
    WORD = 8,
    TYPE_POINTER_BYTES = 8,
    TYPE_FLAGS = 20,
    TYPE_ALIGNMENT = 21,
    TYPE_FIELD_ALIGNMENT = 22,
    TYPE_KIND = 23,
    TYPE_NAME = 40,
    TYPE_SIZE = 48, // what is particular to the kind follows, and then the package and methods
    KIND_MASK = 31,
    FLAG_UNCOMMON = 1,   // it has a package or methods
    FLAG_EXTRA_STAR = 2, // the name is stored as that of a pointer to the type
    FLAG_NAMED = 4,
    ARRAY_COUNT = TYPE_SIZE + 2 * WORD,
    LIST_ITEMS = TYPE_SIZE + WORD, // a struct's fields, or an interface's methods
    LIST_COUNT = TYPE_SIZE + 2 * WORD,
    FIELD_SIZE = 3 * WORD,
    UNCOMMON_METHOD_COUNT = 4,
    UNCOMMON_METHODS = 8,
    UNCOMMON_SIZE = 16,
    METHOD_TYPE = 4,
    METHOD_CODE = 12,
    METHOD_SIZE = 16,
    INTERFACE_METHOD_SIZE = 8,
    FUNC_VARIADIC = 1 << 15, // in the number of results
    FIRST_WITH_PLAIN_OFFSETS = 19,
    FIRST_WITH_SWISS_MAPS = 24,
};

enum {
    LONGEST_NAME = 4096,
    MOST_FIELDS = 4096,
    DEEPEST_TYPE = 64,
};

struct go_descriptors {
    struct object *object;
    struct go_module module;
    struct slice bytes; // from `module.types` to its end
    struct arena arena;
    struct map types; // by address
    unsigned depth;
    VEC(uint64_t) unread_maps; // one may hold what holds it, so its parts wait until that is made

    bool listed, methods_indexed;
    VEC(uint64_t) addresses;
    struct map methods; // `struct method`, by the address of its code
    struct map names;   // `struct namesake`, by name_key()
};

struct namesake {
    uint64_t address;
    const struct namesake *next;
};

struct method {
    uint64_t receiver, function; // descriptors
};

struct go_descriptors *go_descriptors_create(struct object *object) {
    struct go_descriptors *descriptors = NEW(struct go_descriptors);
    const struct go_module *module = object_go_module(object);
    descriptors->object = object;
    descriptors->module = *module;
    if (module->types && module->types_end > module->types) {
        descriptors->bytes = object_bytes(object, module->types);
        if (descriptors->bytes.length > module->types_end - module->types)
            descriptors->bytes.length = module->types_end - module->types;
    }
    return descriptors;
}

void go_descriptors_destroy(struct go_descriptors *descriptors) {
    if (!descriptors)
        return;
    map_deinit(&descriptors->types);
    map_deinit(&descriptors->methods);
    map_deinit(&descriptors->names);
    vec_deinit(&descriptors->addresses);
    vec_deinit(&descriptors->unread_maps);
    arena_deinit(&descriptors->arena);
    free(descriptors);
}

// ---- Reading ----

static struct cursor cursor_at(const struct go_descriptors *descriptors, uint64_t address) {
    struct cursor cursor = cursor_over(descriptors->bytes.data, descriptors->bytes.length);
    cursor_seek(&cursor, address - descriptors->module.types);
    return cursor;
}

static uint64_t number_at(const struct go_descriptors *descriptors, uint64_t address, size_t size) {
    struct cursor cursor = cursor_at(descriptors, address);
    return cursor_unsigned(&cursor, size);
}

static uint64_t pointer_at(const struct go_descriptors *descriptors, uint64_t address) {
    return object_pointer_at(descriptors->object, address);
}

// Follows a 32-bit offset from the start of the descriptors. 0 if the linker left the thing out.
static uint64_t offset_at(const struct go_descriptors *descriptors, uint64_t address) {
    uint64_t offset = number_at(descriptors, address, sizeof(uint32_t));
    return offset && offset != UINT32_MAX ? descriptors->module.types + offset : 0;
}

// A name is a byte of flags, a length and the text. Empty if there is none.
static struct slice name_at(const struct go_descriptors *descriptors, uint64_t address) {
    struct cursor cursor = cursor_at(descriptors, address + 1);
    uint64_t length = cursor_uleb128(&cursor);
    const char *text = length <= LONGEST_NAME ? cursor_bytes(&cursor, length) : NULL;
    return text && !memchr(text, 0, length) ? (struct slice){text, length} : slice_of("");
}

static enum go_kind kind_of(const struct go_descriptors *descriptors, uint64_t type) {
    return number_at(descriptors, type + TYPE_KIND, 1) & KIND_MASK;
}

static bool has_flag(const struct go_descriptors *descriptors, uint64_t type, unsigned flag) {
    return number_at(descriptors, type + TYPE_FLAGS, 1) & flag;
}

// As `reflect` prints it, with only the last part of a package's path.
static struct slice short_name(const struct go_descriptors *descriptors, uint64_t type) {
    struct slice name = name_at(descriptors, offset_at(descriptors, type + TYPE_NAME));
    if (!has_flag(descriptors, type, FLAG_EXTRA_STAR))
        return name;
    return name.length && *name.data == '*' ? (struct slice){name.data + 1, name.length - 1}
                                            : slice_of("");
}

static bool is_descriptor(const struct go_descriptors *descriptors, uint64_t address) {
    uint64_t alignment = number_at(descriptors, address + TYPE_ALIGNMENT, 1);
    if (!alignment || alignment > WORD || alignment & (alignment - 1) || address % WORD ||
        alignment != number_at(descriptors, address + TYPE_FIELD_ALIGNMENT, 1))
        return false;
    enum go_kind kind = kind_of(descriptors, address);
    uint64_t size = number_at(descriptors, address, WORD);
    return kind >= GO_BOOL && kind <= GO_UNSAFE_POINTER && size <= MAX_TYPE_SIZE &&
           size % alignment == 0 &&
           number_at(descriptors, address + TYPE_POINTER_BYTES, WORD) <= size &&
           short_name(descriptors, address).length;
}

// Where its package and methods are described, or 0.
static uint64_t uncommon_of(const struct go_descriptors *descriptors, uint64_t type) {
    static const uint8_t WORDS[GO_UNSAFE_POINTER + 1] = {
        [GO_ARRAY] = 3, [GO_CHAN] = 2,    [GO_FUNC] = 1,  [GO_INTERFACE] = 4,
        [GO_MAP] = 5,   [GO_POINTER] = 1, [GO_SLICE] = 1, [GO_STRUCT] = 4};
    enum go_kind kind = kind_of(descriptors, type);
    if (!has_flag(descriptors, type, FLAG_UNCOMMON) || kind > GO_UNSAFE_POINTER)
        return 0;
    bool swiss = kind == GO_MAP && object_go_version(descriptors->object) >= FIRST_WITH_SWISS_MAPS;
    return type + TYPE_SIZE + (uint64_t)WORD * (swiss ? 8 : WORDS[kind]);
}

static void add_full_name(struct buf *out, const struct go_descriptors *descriptors,
                          uint64_t type) {
    for (unsigned depth = 0; depth < DEEPEST_TYPE && !has_flag(descriptors, type, FLAG_NAMED);
         depth++) {
        enum go_kind kind = kind_of(descriptors, type);
        if (kind != GO_POINTER && kind != GO_SLICE)
            break;
        buf_add_text(out, kind == GO_POINTER ? "*" : "[]");
        type = pointer_at(descriptors, type + TYPE_SIZE);
    }
    struct slice name = short_name(descriptors, type), path = {0};
    uint64_t uncommon =
        has_flag(descriptors, type, FLAG_NAMED) ? uncommon_of(descriptors, type) : 0;
    const char *dot = memchr(name.data, '.', name.length);
    if (uncommon && dot)
        path = name_at(descriptors, offset_at(descriptors, uncommon));
    size_t package = path.length ? (size_t)(dot - name.data) : 0;
    buf_add(out, path.data, path.length);
    buf_add(out, name.data + package, name.length - package);
}

// ---- Types ----

struct lazy_target {
    struct type_target target; // first, so that it leads back here
    struct go_descriptors *descriptors;
    uint64_t address;
};

static const struct type *type_or_unknown(struct go_descriptors *descriptors, uint64_t address) {
    return go_descriptors_type(descriptors, address) ?: &type_unknown;
}

static const struct type *load_target(struct type_target *target) {
    struct lazy_target *lazy = (struct lazy_target *)target;
    return type_or_unknown(lazy->descriptors, lazy->address);
}

static void read_target(struct go_descriptors *descriptors, uint64_t address, struct type *type) {
    struct lazy_target lazy = {
        {.load = load_target}, descriptors, pointer_at(descriptors, address + TYPE_SIZE)};
    go_type_set_target(&descriptors->arena, type,
                       arena_copy(&descriptors->arena, &lazy, sizeof lazy));
}

static void read_fields(struct go_descriptors *descriptors, uint64_t address, struct type *type) {
    uint64_t field = pointer_at(descriptors, address + LIST_ITEMS);
    uint64_t count = number_at(descriptors, address + LIST_COUNT, WORD);
    // The lowest bit of an offset once said whether the field is embedded.
    unsigned shift = object_go_version(descriptors->object) < FIRST_WITH_PLAIN_OFFSETS;
    AUTO(vec_deinit) VEC(struct member) members = {0};
    for (uint64_t i = 0; i < count && i < MOST_FIELDS; i++, field += FIELD_SIZE) {
        struct slice name = name_at(descriptors, pointer_at(descriptors, field));
        const struct type *held =
            type_or_unknown(descriptors, pointer_at(descriptors, field + WORD));
        uint64_t offset = number_at(descriptors, field + 2ULL * WORD, WORD) >> shift;
        if (offset > type->size || held->size > type->size - offset)
            break;
        VEC_PUSH(&members,
                 (struct member){arena_string_n(&descriptors->arena, name.data, name.length), held,
                                 .bit_offset = 8 * offset});
    }
    type->members = ARENA_ITEMS(&descriptors->arena, &members);
    type->member_count = members.count;
    if (members.count != count)
        type->kind = TYPE_UNKNOWN;
}

static void read_map(struct go_descriptors *descriptors, uint64_t address, struct type *type) {
    const struct type *parts[3];
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        parts[i] =
            type_or_unknown(descriptors, pointer_at(descriptors, address + TYPE_SIZE + i * WORD));
    type->template_types = arena_copy(&descriptors->arena, parts, sizeof parts);
    type->template_type_count = ARRAY_SIZE(parts);
}

static void read_array(struct go_descriptors *descriptors, uint64_t address, struct type *type) {
    read_target(descriptors, address, type);
    uint64_t element = type_target(type)->size;
    type->count = number_at(descriptors, address + ARRAY_COUNT, WORD);
    if (element && type->count != type->size / element)
        type->kind = TYPE_UNKNOWN;
}

const struct type *go_descriptors_type(struct go_descriptors *descriptors, uint64_t address) {
    struct type *type = map_get(&descriptors->types, address);
    if (type || descriptors->depth >= DEEPEST_TYPE || !is_descriptor(descriptors, address))
        return type;
    AUTO(buf_deinit) struct buf name = {0};
    add_full_name(&name, descriptors, address);
    enum go_kind kind = kind_of(descriptors, address);
    type = go_type_create(&descriptors->arena, kind,
                          arena_string(&descriptors->arena, buf_text(&name)));
    if (kind == GO_STRUCT || kind == GO_ARRAY) {
        type->size = number_at(descriptors, address, WORD);
        type->alignment = number_at(descriptors, address + TYPE_ALIGNMENT, 1);
    }
    map_put(&descriptors->types, address, (void *)&type_unknown); // in case it contains itself
    descriptors->depth++;
    if (kind == GO_POINTER || kind == GO_SLICE)
        read_target(descriptors, address, type);
    else if (kind == GO_ARRAY)
        read_array(descriptors, address, type);
    else if (kind == GO_STRUCT)
        read_fields(descriptors, address, type);
    else if (kind == GO_INTERFACE && number_at(descriptors, address + LIST_COUNT, WORD))
        go_type_give_methods(&descriptors->arena, type);
    else if (kind == GO_MAP)
        VEC_PUSH(&descriptors->unread_maps, address);
    map_put(&descriptors->types, address, type);
    while (descriptors->depth == 1 && descriptors->unread_maps.count) {
        uint64_t map = descriptors->unread_maps.items[--descriptors->unread_maps.count];
        read_map(descriptors, map, map_get(&descriptors->types, map));
    }
    descriptors->depth--;
    return type;
}

// ---- Searching ----

const uint64_t *go_descriptors_list(struct go_descriptors *descriptors, size_t *count) {
    const unsigned char *bytes = (const unsigned char *)descriptors->bytes.data;
    for (size_t at = -descriptors->module.types % WORD;
         !descriptors->listed && at + TYPE_SIZE <= descriptors->bytes.length; at += WORD)
        if ((uint8_t)(bytes[at + TYPE_ALIGNMENT] - 1) < WORD &&
            is_descriptor(descriptors, descriptors->module.types + at))
            VEC_PUSH(&descriptors->addresses, descriptors->module.types + at);
    descriptors->listed = true;
    *count = descriptors->addresses.count;
    return descriptors->addresses.items;
}

// A hash of what follows the last dot, which the two forms of a name share.
static uint64_t name_key(struct slice name) {
    const char *end = name.data + name.length;
    const char *own = memrchr(name.data, '.', name.length) ?: name.data;
    return XXH3_64bits(own, end - own);
}

static void index_names(struct go_descriptors *descriptors) {
    size_t count;
    const uint64_t *addresses = go_descriptors_list(descriptors, &count);
    struct namesake *all = arena_alloc(&descriptors->arena, count * sizeof *all);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = name_key(short_name(descriptors, addresses[i]));
        all[i] = (struct namesake){addresses[i], map_get(&descriptors->names, key)};
        map_put(&descriptors->names, key, &all[i]);
    }
}

static bool is_named(const struct go_descriptors *descriptors, uint64_t type, const char *wanted) {
    struct slice name = short_name(descriptors, type);
    if (name.length == strlen(wanted) && memcmp(name.data, wanted, name.length) == 0)
        return true;
    AUTO(buf_deinit) struct buf full = {0};
    add_full_name(&full, descriptors, type);
    return text_equal(buf_text(&full), wanted);
}

uint64_t go_descriptors_find(struct go_descriptors *descriptors, const char *name) {
    if (!descriptors->names.count)
        index_names(descriptors);
    uint64_t found = 0;
    size_t matches = 0;
    for (const struct namesake *one = map_get(&descriptors->names, name_key(slice_of(name))); one;
         one = one->next)
        if (is_named(descriptors, one->address, name))
            found = matches++ ? 0 : one->address;
    return found;
}

// ---- Methods ----

static struct address_range methods_of(const struct go_descriptors *descriptors, uint64_t type) {
    uint64_t uncommon = uncommon_of(descriptors, type);
    if (!uncommon)
        return (struct address_range){0};
    uint64_t first = uncommon + number_at(descriptors, uncommon + UNCOMMON_METHODS, 4);
    uint64_t count = number_at(descriptors, uncommon + UNCOMMON_METHOD_COUNT, 2);
    return (struct address_range){first, first + count * METHOD_SIZE};
}

static bool has_method(const struct go_descriptors *descriptors, uint64_t type, struct slice name) {
    struct address_range methods = methods_of(descriptors, type);
    for (uint64_t at = methods.start; at < methods.end; at += METHOD_SIZE) {
        struct slice own = name_at(descriptors, offset_at(descriptors, at));
        if (name.length && own.length == name.length &&
            memcmp(own.data, name.data, own.length) == 0)
            return true;
    }
    return false;
}

bool go_descriptors_implements(struct go_descriptors *descriptors, uint64_t type,
                               uint64_t interface) {
    uint64_t first = pointer_at(descriptors, interface + LIST_ITEMS);
    uint64_t count = number_at(descriptors, interface + LIST_COUNT, WORD);
    for (uint64_t i = 0; i < MIN(count, MOST_FIELDS); i++)
        if (!has_method(
                descriptors, type,
                name_at(descriptors, offset_at(descriptors, first + i * INTERFACE_METHOD_SIZE))))
            return false;
    return true;
}

static void index_methods(struct go_descriptors *descriptors) {
    size_t count;
    const uint64_t *types = go_descriptors_list(descriptors, &count);
    for (size_t i = 0; i < count; i++) {
        struct address_range methods = methods_of(descriptors, types[i]);
        for (uint64_t at = methods.start; at < methods.end; at += METHOD_SIZE) {
            struct method method = {types[i], offset_at(descriptors, at + METHOD_TYPE)};
            uint64_t code = number_at(descriptors, at + METHOD_CODE, sizeof(uint32_t));
            if (!method.function || !code || code == UINT32_MAX)
                continue;
            // A struct that only embeds another may share its methods' code.
            code += descriptors->module.text;
            if (map_get(&descriptors->methods, code))
                method.function = 0;
            map_put(&descriptors->methods, code,
                    arena_copy(&descriptors->arena, &method, sizeof method));
        }
    }
    descriptors->methods_indexed = true;
}

const struct prototype *go_descriptors_method(struct go_descriptors *descriptors, uint64_t code) {
    if (!descriptors->methods_indexed)
        index_methods(descriptors);
    const struct method *method = map_get(&descriptors->methods, code);
    if (!method || kind_of(descriptors, method->function) != GO_FUNC)
        return NULL;
    uint64_t counts = method->function + TYPE_SIZE;
    size_t parameters = 1 + number_at(descriptors, counts, 2);
    size_t results = number_at(descriptors, counts + 2, 2) & (FUNC_VARIADIC - 1);
    uint64_t list =
        counts + WORD + (uncommon_of(descriptors, method->function) ? UNCOMMON_SIZE : 0);
    if (parameters + results > MOST_FIELDS)
        return NULL;
    struct variable *variables =
        arena_alloc(&descriptors->arena, (parameters + results) * sizeof *variables);
    for (size_t i = 0; i < parameters + results; i++) {
        uint64_t type = i ? pointer_at(descriptors, list + (i - 1) * WORD) : method->receiver;
        if (!(variables[i].type = go_descriptors_type(descriptors, type)))
            return NULL;
    }
    struct prototype prototype = {
        .name = "",
        .language = LANGUAGE_GO,
        .parameters = variables,
        .parameter_count = parameters,
        .results = variables + parameters,
        .result_count = results,
        .declared = true,
    };
    return arena_copy(&descriptors->arena, &prototype, sizeof prototype);
}
