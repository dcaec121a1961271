#include "runtimes/go_records.h"

#include "base/cursor.h"

enum {
    FLAG_UNCOMMON = 1,   // its package and its methods follow the record
    FLAG_EXTRA_STAR = 2, // the name is stored as that of a pointer to the type
    PLAIN_RECORD_SIZE = 48,
    STRUCT_RECORD_SIZE = 80,
    LONGEST_NAME = 1024,
};

// 0 past the end of the records.
static uint64_t number_at(struct slice records, uint64_t offset, size_t size) {
    struct cursor cursor = cursor_over(records.data, records.length);
    cursor_seek(&cursor, offset);
    return cursor_unsigned(&cursor, size);
}

static uint64_t word_at(const struct go_records *records, uint64_t address) {
    return number_at(records->bytes, address - records->address, sizeof(uint64_t));
}

// A name is a byte of flags, a length and the text.
static struct slice name_at(struct slice records, uint64_t offset) {
    struct cursor cursor = cursor_over(records.data, records.length);
    cursor_seek(&cursor, offset + 1);
    uint64_t length = cursor_uleb128(&cursor);
    const char *name = cursor_bytes(&cursor, length);
    return offset && name && length <= LONGEST_NAME ? (struct slice){name, length} : slice_of("");
}

struct go_type go_type_read(struct slice records, uint64_t offset) {
    uint64_t flags = number_at(records, offset + GO_TYPE_FLAGS, 1);
    uint64_t kind = number_at(records, offset + GO_TYPE_KIND, 1);
    bool star = flags & FLAG_EXTRA_STAR;
    struct slice name =
        name_at(records, number_at(records, offset + GO_TYPE_NAME, sizeof(uint32_t)));
    if (offset >= records.length || name.length <= star || (star && *name.data != '*'))
        return (struct go_type){.name = slice_of("")};
    return (struct go_type){{name.data + star, name.length - star},
                            number_at(records, offset + GO_TYPE_SIZE, sizeof(uint64_t)),
                            kind & GO_KIND_MASK,
                            .direct = (flags | kind) >> GO_DIRECT_BIT & 1};
}

struct go_type go_type_at(const struct go_records *records, uint64_t address) {
    struct go_type type = go_type_read(records->bytes, address - records->address);
    enum go_kind kind = type.kind;
    type.address = kind ? address : 0;
    if (kind == GO_ARRAY || kind == GO_POINTER || kind == GO_SLICE || kind == GO_MAP)
        type.element = word_at(records, address + GO_TYPE_ELEMENT);
    if (kind == GO_MAP)
        type.value = word_at(records, address + GO_TYPE_MAP_VALUE);
    if (kind == GO_ARRAY || kind == GO_STRUCT || kind == GO_INTERFACE)
        type.length = word_at(records, address + GO_TYPE_LENGTH);
    return type;
}

struct go_field go_type_field(const struct go_records *records, const struct go_type *type,
                              uint64_t index) {
    uint64_t field = word_at(records, type->address + GO_TYPE_FIELDS) + index * GO_FIELD_SIZE;
    return (struct go_field){
        name_at(records->bytes, word_at(records, field + GO_FIELD_NAME) - records->address),
        word_at(records, field + GO_FIELD_TYPE),
        word_at(records, field + GO_FIELD_OFFSET) >> records->offset_shift,
    };
}

struct slice go_type_package(const struct go_records *records, const struct go_type *type) {
    uint64_t offset = type->address - records->address;
    bool plain = type->kind < GO_ARRAY || type->kind == GO_STRING;
    if (!type->address || (!plain && type->kind != GO_STRUCT) ||
        !(number_at(records->bytes, offset + GO_TYPE_FLAGS, 1) & FLAG_UNCOMMON))
        return slice_of("");
    offset += plain ? PLAIN_RECORD_SIZE : STRUCT_RECORD_SIZE;
    return name_at(records->bytes, number_at(records->bytes, offset, sizeof(uint32_t)));
}
