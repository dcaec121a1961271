#include "elf/go_module.h"

#include "base/cursor.h"
#include "elf/elf_file.h"
#include "elf/go_table.h"

enum {
    WORD = 8,
    LARGEST_HEADER = 256,
    MODULE_TEXT = 176,
    FIRST_WITH_FUNCDATA_OFFSETS = 18,
    // It added the bounds of the coverage counters to the module, and a line to each function.
    FIRST_WITH_COVERAGE = 20,
    // Offsets in a function's record.
    RECORD_PCDATA_COUNT = 28,
    RECORD_FUNCDATA_COUNT = 39,
    PCDATA_INLINED_CALL = 2, // which of a function's inlined calls each stretch of it is in
};

// It starts with the address of the function table's header, and then with a slice that lies just
// after that header. lld leaves such addresses out of the file's data, and has them only in its
// relocations.
static bool is_module(struct object *object, uint64_t address) {
    const uint64_t magic_mask = ~0xfULL, magic = 0x08010000fffffff0;
    uint64_t header = object_pointer_at(object, address);
    uint64_t names = object_pointer_at(object, address + WORD);
    if (names <= header || names - header > LARGEST_HEADER)
        return false;
    struct slice bytes = object_bytes(object, header);
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    return (cursor_unsigned(&cursor, sizeof magic) & magic_mask) == magic;
}

// The search goes backwards, since the module follows the large read-only tables. It is quicker
// than reading the symbols.
static uint64_t find_address(struct object *object) {
    const struct elf_file *file = object_file(object);
    for (size_t i = file->segments.count; i--;) {
        const GElf_Phdr *segment = &file->segments.items[i].header;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint64_t first = segment->p_vaddr + -segment->p_vaddr % WORD;
        for (size_t word = object_bytes(object, first).length / WORD; word--;)
            if (is_module(object, first + word * WORD))
                return first + word * WORD;
    }
    return 0;
}

struct go_module go_module_find(struct object *object) {
    uint64_t address = find_address(object);
    if (!address)
        return (struct go_module){0};
    unsigned version = object_go_version(object);
    uint64_t types = address + (version < FIRST_WITH_COVERAGE ? 280 : 296);
    struct go_module module = {
        .text = object_pointer_at(object, address + MODULE_TEXT),
        .types = object_pointer_at(object, types),
        .types_end = object_pointer_at(object, types + WORD),
    };
    if (version >= FIRST_WITH_FUNCDATA_OFFSETS)
        module.funcdata = object_pointer_at(object, types + 3ULL * WORD);
    return module;
}

// Returns the number of the function's pcdata, and leaves the cursor at that of its funcdata. The
// offsets of both follow, in that order.
static uint64_t seek_counts(const struct go_table *table, const struct go_function *function,
                            struct cursor *cursor) {
    *cursor = cursor_over(table->records.data, table->records.length);
    cursor_seek(cursor, function->record + RECORD_PCDATA_COUNT);
    uint64_t count = cursor_unsigned(cursor, sizeof(uint32_t));
    cursor_seek(cursor, function->record + RECORD_FUNCDATA_COUNT +
                            (table->version >= FIRST_WITH_COVERAGE ? sizeof(uint32_t) : 0));
    return count;
}

struct slice go_module_funcdata(struct object *object, const struct go_table *table,
                                uint64_t address, enum go_funcdata which) {
    const struct go_function *function = go_table_function_at(table, address);
    uint64_t base = object_go_module(object)->funcdata;
    if (!function || !base)
        return (struct slice){0};
    struct cursor cursor;
    uint64_t before = seek_counts(table, function, &cursor);
    uint64_t count = cursor_unsigned(&cursor, 1);
    cursor_bytes(&cursor, (before + which) * sizeof(uint32_t));
    uint64_t offset = cursor_unsigned(&cursor, sizeof(uint32_t));
    if (cursor.failed || which >= count || offset == UINT32_MAX)
        return (struct slice){0};
    return object_bytes(object, base + offset);
}

// UINT32_MAX in the function's own code.
static uint32_t inlined_call_index(const struct go_table *table, const struct go_function *function,
                                   uint64_t address) {
    struct cursor cursor;
    if (seek_counts(table, function, &cursor) <= PCDATA_INLINED_CALL)
        return UINT32_MAX;
    cursor_bytes(&cursor, 1 + PCDATA_INLINED_CALL * sizeof(uint32_t));
    return go_table_value(table, function, cursor_unsigned(&cursor, sizeof(uint32_t)), address);
}

bool go_module_inlined_call(struct object *object, const struct go_table *table, uint64_t address,
                            struct go_inlined_call *call) {
    struct slice calls = go_module_funcdata(object, table, address, GO_FUNCDATA_INLINED_CALLS);
    if (!calls.length)
        return false;
    const struct go_function *function = go_table_function_at(table, address);
    uint64_t index = inlined_call_index(table, function, address);
    if (index == UINT32_MAX)
        return false;
    // Where the runtime's `inlinedCall` has the offsets of its name and of its caller's code.
    uint64_t name_offset = table->version >= FIRST_WITH_COVERAGE ? index * 16 + 4 : index * 20 + 12;
    struct cursor cursor = cursor_over(calls.data, calls.length);
    cursor_seek(&cursor, name_offset);
    call->function = string_table_at(table->names, cursor_unsigned(&cursor, sizeof(uint32_t)));
    call->call_address = function->start + cursor_unsigned(&cursor, sizeof(uint32_t));
    return !cursor.failed && call->function && call->call_address < function->end;
}
