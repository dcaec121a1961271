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

static uint64_t find_address(struct object *object) {
    uint64_t address;
    if (object_find_symbol(object, "runtime.firstmoduledata", &address))
        return address;
    // The search goes backwards, since the module follows the large read-only tables.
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

struct slice go_module_funcdata(struct object *object, const struct go_table *table,
                                uint64_t address, enum go_funcdata which) {
    const struct go_function *function = go_table_function_at(table, address);
    uint64_t base = object_go_module(object)->funcdata;
    if (!function || !base)
        return (struct slice){0};
    struct cursor cursor = cursor_over(table->records.data, table->records.length);
    cursor_seek(&cursor, function->record + RECORD_PCDATA_COUNT);
    uint64_t before = cursor_unsigned(&cursor, sizeof(uint32_t));
    cursor_seek(&cursor, function->record + RECORD_FUNCDATA_COUNT +
                             (table->version >= FIRST_WITH_COVERAGE ? sizeof(uint32_t) : 0));
    uint64_t count = cursor_unsigned(&cursor, 1);
    cursor_bytes(&cursor, (before + which) * sizeof(uint32_t));
    uint64_t offset = cursor_unsigned(&cursor, sizeof(uint32_t));
    if (cursor.failed || which >= count || offset == UINT32_MAX)
        return (struct slice){0};
    return object_bytes(object, base + offset);
}
