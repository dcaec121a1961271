#include "runtimes/go_runtime.h"

#include "base/cursor.h"
#include "base/text.h"
#include "elf/elf_file.h"

static unsigned member_offset(struct debug_info *info, const char *type_name, const char *name) {
    const struct type *type = debug_info_find_type(info, type_name);
    for (size_t i = 0; type && i < type->member_count; i++)
        if (type->members[i].name && text_equal(type->members[i].name, name))
            return type->members[i].bit_offset / 8;
    return 0;
}

unsigned go_goroutine_id_offset(struct object *object, struct debug_info *debug_info) {
    // Go 1.23 put a word before it (syscallbp), and 1.25 took one away (sched.ret).
    unsigned version = object_go_version(object);
    unsigned by_version = version == 23 || version == 24 ? 160 : 152;
    return member_offset(debug_info, "runtime.g", "goid") ?: by_version;
}

struct error *go_check_function(struct object *object, const struct function *function) {
    if (function->language != LANGUAGE_GO)
        return NULL;
    if (object_go_version(object) < GO_FIRST_REGISTER_ABI)
        return error_create("Go before 1.%d keeps no register for the goroutine",
                            GO_FIRST_REGISTER_ABI);
    if (function->assembly)
        return error_create("it is Go assembly, where the goroutine is not known");
    return NULL;
}

// The runtime's `moduledata` starts with the address of the function table's header, and then
// with a slice that lies just after that header. lld leaves such addresses out of the file's data,
// and has them only in its relocations.
static bool is_module(struct object *object, uint64_t address) {
    enum {
        LARGEST_HEADER = 256
    };
    const uint64_t magic_mask = ~0xfULL, magic = 0x08010000fffffff0;
    uint64_t header = object_pointer_at(object, address);
    uint64_t names = object_pointer_at(object, address + sizeof header);
    if (names <= header || names - header > LARGEST_HEADER)
        return false;
    struct slice bytes = object_bytes(object, header);
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    return (cursor_unsigned(&cursor, sizeof magic) & magic_mask) == magic;
}

uint64_t go_types_address(struct object *object) {
    uint64_t address;
    if (object_find_symbol(object, "runtime.types", &address))
        return address;
    // Go 1.20 added the bounds of the coverage counters before it.
    uint64_t types_offset = object_go_version(object) < 20 ? 280 : 296;
    // The search goes backwards, since `moduledata` follows the large read-only tables.
    const struct elf_file *file = object_file(object);
    for (size_t i = file->segments.count; i--;) {
        const GElf_Phdr *segment = &file->segments.items[i].header;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint64_t first = segment->p_vaddr + -segment->p_vaddr % sizeof first;
        for (size_t word = object_bytes(object, first).length / sizeof first; word--;)
            if (is_module(object, first + word * sizeof first))
                return object_pointer_at(object, first + word * sizeof first + types_offset);
    }
    return 0;
}

// In a position-independent program, lld leaves the records' pointers out of the file's data.
static bool lacks_pointers(struct object *object, const struct go_records *records) {
    GElf_Ehdr header;
    if (!gelf_getehdr(object_elf(object), &header) || header.e_type != ET_DYN)
        return false;
    for (size_t at = 0; at + sizeof(uint64_t) <= records->bytes.length; at += sizeof(uint64_t)) {
        uint64_t stored;
        memcpy(&stored, records->bytes.data + at, sizeof stored);
        if (!stored && object_pointer_at(object, records->address + at))
            return true;
    }
    return false;
}

const struct go_records *go_records_load(struct arena *arena, struct object *object) {
    struct go_records *records = ARENA_NEW(arena, struct go_records);
    records->address = go_types_address(object);
    records->offset_shift = object_go_version(object) < 19;
    if (records->address)
        records->bytes = object_bytes(object, records->address);
    if (!lacks_pointers(object, records))
        return records;
    uint64_t *words = arena_copy(arena, records->bytes.data, records->bytes.length);
    for (size_t i = 0; i < records->bytes.length / sizeof *words; i++)
        words[i] = object_pointer_at(object, records->address + i * sizeof *words);
    records->bytes.data = (const char *)words;
    return records;
}
