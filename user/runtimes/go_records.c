#include "runtimes/go_records.h"

#include "base/cursor.h"

enum {
    TYPE_FLAGS = 20,
    TYPE_KIND = 23,
    TYPE_NAME = 40,
    FLAG_EXTRA_STAR = 2, // the name is stored as that of a pointer to the type
    KIND_MASK = 31,
    LONGEST_NAME = 1024,
};

static uint64_t field(struct cursor *records, uint64_t offset, size_t size) {
    cursor_seek(records, offset);
    return cursor_unsigned(records, size);
}

struct go_type go_type_read(struct slice records, uint64_t offset) {
    struct cursor cursor = cursor_over(records.data, records.length);
    uint64_t size = field(&cursor, offset, sizeof size);
    bool star = field(&cursor, offset + TYPE_FLAGS, 1) & FLAG_EXTRA_STAR;
    enum go_kind kind = field(&cursor, offset + TYPE_KIND, 1) & KIND_MASK;
    // A name is a byte of flags, a length and the text.
    cursor_seek(&cursor, field(&cursor, offset + TYPE_NAME, sizeof(uint32_t)) + 1);
    uint64_t length = cursor_uleb128(&cursor);
    const char *name = cursor_bytes(&cursor, length);
    if (!name || length <= star || length > LONGEST_NAME || (star && *name != '*'))
        return (struct go_type){.name = slice_of("")};
    return (struct go_type){{name + star, length - star}, size, kind};
}
