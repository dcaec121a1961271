#include "runtimes/go_runtime.h"

#include "base/text.h"
#include "elf/go_module.h"

enum {
    NEWEST_KNOWN_GO = 26
};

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
    // With no DWARF the type takes a search to find, which is spared where the answer is known.
    if (version <= NEWEST_KNOWN_GO && !object_dwarf(object))
        return by_version;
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

// Before Go 1.21 its own table shortens the types in a name, and a stripped file has no other.
bool go_is_shared_instance(const struct function *function) {
    const char *symbol = function->symbols.count ? function->symbols.items[0] : "";
    return !function->wrapper && (strstr(symbol, "go.shape.") || strstr(symbol, "[...]"));
}

uint64_t go_types_address(struct object *object) {
    return object_go_module(object)->types;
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
