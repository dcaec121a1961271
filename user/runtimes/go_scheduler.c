#include "runtimes/go_scheduler.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "debuginfo/go_descriptors.h"
#include "elf/elf_file.h"

enum {
    WORD = 8,
    STRING_SIZE = 2 * WORD,
    LARGEST_G = 4096,
    LONGEST_REASON = 64,
    MOST_REASONS = 256,
};

// ---- Offsets ----

// `path` is a member's name, or several with dots between them.
static bool find_member(const struct type *type, const char *path, unsigned *offset) {
    size_t length = strcspn(path, ".");
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        if (!member->name || strlen(member->name) != length ||
            memcmp(member->name, path, length) != 0)
            continue;
        *offset += member->bit_offset / 8;
        return !path[length] || find_member(member->type, path + length + 1, offset);
    }
    return false;
}

// DWARF would do as well, but takes far longer to read.
static const struct type *runtime_type(struct debug_info *types, const char *name) {
    return debug_info_go_type(types, go_descriptors_find(debug_info_go_descriptors(types), name));
}

struct error *go_offsets_find(struct debug_info *types, struct go_offsets *offsets) {
    const struct type *g = runtime_type(types, "runtime.g"), *m = runtime_type(types, "runtime.m");
    if (!g || !m || g->size > LARGEST_G)
        return error_create("the program does not describe the Go runtime's types");
    *offsets = (struct go_offsets){.g_size = g->size};
    const struct {
        const struct type *type;
        const char *path;
        unsigned *offset;
    } wanted[] = {
        {g, "stack.lo", &offsets->stack_low},
        {g, "stack.hi", &offsets->stack_high},
        {g, "sched.sp", &offsets->sp},
        {g, "sched.pc", &offsets->pc},
        {g, "syscallsp", &offsets->syscall_sp},
        {g, "syscallpc", &offsets->syscall_pc},
        {g, "goid", &offsets->id},
        {g, "atomicstatus", &offsets->status},
        {g, "waitreason", &offsets->wait_reason},
        {g, "gopc", &offsets->created_at},
        {g, "m", &offsets->m},
        {g, "trackingSeq", &offsets->switches},
        {m, "curg", &offsets->m_goroutine},
        {m, "procid", &offsets->m_thread},
    };
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!find_member(wanted[i].type, wanted[i].path, wanted[i].offset))
            return error_create("in this version of Go, %s has no `%s`", wanted[i].type->name,
                                wanted[i].path);
    return NULL;
}

// ---- The list ----

// `allgadd` appends to the list, and so loads the three words of its slice.
uint64_t go_goroutine_list_address(struct object *object) {
    uint64_t found = 0;
    if (object_find_symbol(object, "runtime.allgs", &found))
        return found;
    const struct function *function = object_find_function(object, "runtime.allgadd");
    if (!function)
        return 0;
    AUTO(map_deinit) struct map loaded = {0};
    for (uint64_t address = function->address; address < function->ranges->end;) {
        struct instruction instruction;
        instruction_decode(object_bytes(object, address), address, &instruction);
        if (instruction.loads && instruction.operand.base == CPU_PC)
            map_put(&loaded, instruction_target(&instruction), &loaded);
        address = instruction_end(&instruction);
    }
    size_t slices = 0;
    MAP_FOREACH (slot, &loaded)
        if (map_get(&loaded, slot->key + WORD) && map_get(&loaded, slot->key + 2ULL * WORD))
            found = slices++ ? 0 : slot->key;
    return found;
}

// ---- Why goroutines wait ----

// Empty unless a short string is there.
static struct slice string_at(struct object *object, uint64_t address) {
    struct slice header = object_bytes(object, address + WORD);
    struct cursor cursor = cursor_over(header.data, header.length);
    uint64_t length = cursor_unsigned(&cursor, WORD);
    if (!length || length > LONGEST_REASON)
        return slice_of("");
    struct slice text = object_bytes(object, object_pointer_at(object, address));
    return length <= text.length ? (struct slice){text.data, length} : slice_of("");
}

static bool has_text(struct object *object, uint64_t address, const char *text) {
    struct slice found = string_at(object, address);
    return found.length == strlen(text) && memcmp(found.data, text, found.length) == 0;
}

// The array has begun in the same way in every version: with no reason, and then these two.
static uint64_t find_reasons(struct object *object) {
    uint64_t address;
    if (object_find_symbol(object, "runtime.waitReasonStrings", &address))
        return address;
    const struct elf_file *file = object_file(object);
    for (size_t i = file->segments.count; i--;) {
        const GElf_Phdr *segment = &file->segments.items[i].header;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint64_t first = roundup(segment->p_vaddr, WORD);
        uint64_t end = first + object_bytes(object, first).length;
        for (address = first; address < end; address += WORD)
            if (has_text(object, address + STRING_SIZE, "GC assist marking") &&
                has_text(object, address + 2ULL * STRING_SIZE, "IO wait"))
                return address;
    }
    return 0;
}

struct strings go_wait_reasons(struct arena *arena, struct object *object) {
    uint64_t address = find_reasons(object);
    if (!address)
        return (struct strings){0};
    // Its length is not known, but the runtime never uses a number that is past its end.
    const char **reasons = arena_alloc(arena, MOST_REASONS * sizeof *reasons);
    for (size_t i = 0; i < MOST_REASONS; i++) {
        struct slice text = string_at(object, address + i * STRING_SIZE);
        reasons[i] = arena_string_n(arena, text.data, text.length);
    }
    return (struct strings){reasons, MOST_REASONS};
}
