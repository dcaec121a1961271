#include "code/references.h"

#include <gelf.h>

#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"
#include "elf/elf_file.h"

enum {
    OPCODE_LEA = 0x8d,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_ESCAPE = 0x0f,
    OPCODE_INDIRECT = 0xff,
    CALL_BY_SLOT = 0x15, // the byte after that
    JUMP_BY_SLOT = 0x25,
    SHORT_REACH = 130,
    NEIGHBOURHOOD = 4096, // functions that share code come from one source file
    LONGEST_PATTERN = 6,
};

void references_deinit(struct references *references) {
    vec_deinit(&references->to_functions);
}

bool instruction_starts_at(struct object *object, uint64_t address) {
    struct address_range range = object_function_range_at(object, address);
    uint64_t at = range.start;
    while (at < address && at < range.end) {
        struct instruction instruction = instruction_at(object, at);
        if (instruction.implausible)
            return false;
        at += instruction.length;
    }
    return at == address && at < range.end;
}

static int32_t read_int32(const unsigned char *bytes) {
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

// Where the bytes would lead if they were a jump with a 32-bit displacement; or 0.
static uint64_t long_jump_target(const unsigned char *bytes, uint64_t address) {
    if (bytes[0] == OPCODE_JUMP)
        return address + 5 + (uint64_t)read_int32(bytes + 1);
    if (bytes[0] == OPCODE_ESCAPE && (bytes[1] & 0xf0) == 0x80)
        return address + 6 + (uint64_t)read_int32(bytes + 2);
    return 0;
}

// ---- Jumps past an entry ----

struct stretch {
    const struct cfg *cfg;
    uint64_t last;
};

static bool jumps_into(const struct stretch *stretch, uint64_t source, uint64_t target) {
    const struct cfg *cfg = stretch->cfg;
    return target > cfg->function->address && target <= stretch->last &&
           cfg_node_at(cfg, target) != NO_NODE && !cfg_holds(cfg, source) &&
           (!object_function_at(cfg->object, source) || instruction_starts_at(cfg->object, source));
}

static struct address_range code_around(const struct object *object, uint64_t address,
                                        uint64_t distance) {
    size_t count;
    const struct address_range *ranges = object_code_ranges(object, &count);
    for (size_t i = 0; i < count; i++) {
        struct address_range range = ranges[i];
        if (address < range.start || address >= range.end)
            continue;
        if (address - range.start > distance)
            range.start = address - distance;
        if (range.end - address > distance)
            range.end = address + distance;
        return range;
    }
    return (struct address_range){0, 0};
}

// The bytes of the range at which a whole pattern can start.
static struct slice searchable_bytes(const struct object *object, struct address_range range) {
    struct slice bytes = object_bytes(object, range.start);
    bytes.length = bytes.length < LONGEST_PATTERN ? 0 : bytes.length - LONGEST_PATTERN + 1;
    if (bytes.length > range.end - range.start)
        bytes.length = range.end - range.start;
    return bytes;
}

static bool has_long_jump_into(const struct stretch *stretch, unsigned char opcode) {
    struct address_range range = code_around(stretch->cfg->object, stretch->last, NEIGHBOURHOOD);
    struct slice bytes = searchable_bytes(stretch->cfg->object, range);
    for (size_t i = 0; i < bytes.length; i++) {
        const char *found = memchr(bytes.data + i, opcode, bytes.length - i);
        if (!found)
            break;
        i = (size_t)(found - bytes.data);
        uint64_t source = range.start + i;
        if (jumps_into(stretch, source, long_jump_target((const unsigned char *)found, source)))
            return true;
    }
    return false;
}

static bool has_short_jump_into(const struct stretch *stretch) {
    uint64_t length = stretch->last - stretch->cfg->function->address;
    struct address_range range =
        code_around(stretch->cfg->object, stretch->last, SHORT_REACH + length);
    struct slice bytes = searchable_bytes(stretch->cfg->object, range);
    for (size_t i = 0; i < bytes.length; i++) {
        unsigned char opcode = (unsigned char)bytes.data[i];
        uint64_t source = range.start + i;
        if ((opcode == OPCODE_SHORT_JUMP || (opcode & 0xf0) == 0x70) &&
            jumps_into(stretch, source, source + 2 + (uint64_t)(int8_t)bytes.data[i + 1]))
            return true;
    }
    return false;
}

bool is_entered_from_outside(const struct cfg *cfg, uint64_t last) {
    struct stretch stretch = {cfg, last};
    return has_short_jump_into(&stretch) || has_long_jump_into(&stretch, OPCODE_JUMP) ||
           has_long_jump_into(&stretch, OPCODE_ESCAPE);
}

// ---- References to functions ----

struct indexer {
    struct references *references;
    struct map entries;
    uint64_t lowest, highest;
    bool absolute; // the file is loaded at a fixed address, so its code may hold addresses
};

static void note_reference(struct indexer *indexer, struct reference reference) {
    if (reference.target >= indexer->lowest && reference.target <= indexer->highest &&
        map_get(&indexer->entries, reference.target))
        VEC_PUSH(&indexer->references->to_functions, reference);
}

static void index_code(struct indexer *indexer, struct address_range range) {
    struct slice bytes = searchable_bytes(indexer->references->object, range);
    for (size_t i = 0; i < bytes.length; i++) {
        const unsigned char *at = (const unsigned char *)bytes.data + i;
        uint64_t source = range.start + i, jump = long_jump_target(at, source);
        struct reference reference = {jump, source, REFERENCE_JUMP};
        if (at[0] == OPCODE_SHORT_JUMP)
            reference.target = source + 2 + (uint64_t)(int8_t)at[1];
        else if (at[0] == OPCODE_CALL)
            reference = (struct reference){source + 5 + (uint64_t)read_int32(at + 1), source,
                                           REFERENCE_CALL};
        else if (at[0] == OPCODE_LEA && (at[1] & 0xc7) == 0x05) // relative to the next instruction
            reference = (struct reference){source + 6 + (uint64_t)read_int32(at + 2), source,
                                           REFERENCE_ADDRESS};
        else if (!jump && indexer->absolute)
            reference = (struct reference){(uint32_t)read_int32(at), source, REFERENCE_ADDRESS};
        note_reference(indexer, reference);
    }
}

// Relocations are loaded too, and hold the addresses that the data itself may lack.
static void index_data(struct indexer *indexer, uint64_t address) {
    address = (address + 7) & ~(uint64_t)7;
    struct slice bytes = object_bytes(indexer->references->object, address);
    for (size_t i = 0; i + sizeof(uint64_t) <= bytes.length; i += sizeof(uint64_t)) {
        struct reference reference = {.source = address + i, .kind = REFERENCE_ADDRESS};
        memcpy(&reference.target, bytes.data + i, sizeof reference.target);
        note_reference(indexer, reference);
    }
}

static void index_references(struct references *references) {
    struct object *object = references->object;
    GElf_Ehdr header;
    struct indexer indexer = {
        .references = references,
        .lowest = UINT64_MAX,
        .absolute = gelf_getehdr(object_elf(object), &header) && header.e_type == ET_EXEC,
    };
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++) {
        map_put(&indexer.entries, functions[i].address, (void *)&functions[i]);
        indexer.lowest = i ? indexer.lowest : functions[i].address;
        indexer.highest = functions[i].address;
    }
    const struct address_range *ranges = object_code_ranges(object, &count);
    for (size_t i = 0; i < count; i++)
        index_code(&indexer, ranges[i]);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object_elf(object), i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            index_data(&indexer, segment.p_vaddr);
    map_deinit(&indexer.entries);
    VEC_SORT_BY(&references->to_functions, target);
}

const struct reference *references_to(struct references *references,
                                      const struct function *function, size_t *count) {
    if (!references->indexed)
        index_references(references);
    references->indexed = true;
    const struct reference *all = references->to_functions.items;
    size_t low = 0, total = references->to_functions.count;
    for (size_t high = total; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].target < function->address)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < total && all[low + *count].target == function->address;)
        ++*count;
    return *count ? all + low : NULL;
}

bool references_show_call(struct references *references, const struct function *function) {
    size_t count;
    const struct reference *uses = references_to(references, function, &count);
    for (size_t i = 0; i < count; i++)
        if (uses[i].kind != REFERENCE_ADDRESS &&
            instruction_starts_at(references->object, uses[i].source))
            return true;
    return false;
}

// ---- Calls by name ----

// `target` is a function, a stub, or a slot of the global offset table.
static bool leads_to_any(struct object *object, uint64_t target, const char *const *symbols) {
    const char *import = object_import_at(object, target);
    const struct function *own = import ? NULL : object_function_entered_at(object, target);
    for (; *symbols && (import || own); symbols++)
        if (import ? text_equal(import, *symbols) : own == object_find_function(object, *symbols))
            return true;
    return false;
}

bool instruction_calls_any(struct object *object, const struct instruction *instruction,
                           const char *const *symbols) {
    return instruction->flow != FLOW_NEXT && instruction->operand.base == CPU_RIP &&
           leads_to_any(object, instruction_target(instruction), symbols);
}

const struct function *function_named_in(struct object *object,
                                         const struct instruction *instruction) {
    uint64_t address = instruction_target(instruction);
    // A constant that is stored in memory ends the instruction.
    if (instruction->stores && instruction->flow == FLOW_NEXT &&
        instruction->length > sizeof(int32_t)) {
        struct slice last = object_bytes(object, instruction_end(instruction) - sizeof(int32_t));
        address = last.length < sizeof(int32_t) ? 0 : (uint32_t)read_int32((const void *)last.data);
    }
    return object_function_entered_at(object, address);
}

// Where the bytes would lead if they were a call or a jump, direct or through a slot; or 0.
static uint64_t call_target(const unsigned char *bytes, uint64_t address) {
    if (bytes[0] == OPCODE_CALL || bytes[0] == OPCODE_JUMP)
        return address + 5 + (uint64_t)read_int32(bytes + 1);
    if (bytes[0] == OPCODE_INDIRECT && (bytes[1] == CALL_BY_SLOT || bytes[1] == JUMP_BY_SLOT))
        return address + 6 + (uint64_t)read_int32(bytes + 2);
    return 0;
}

void find_callers_of(struct object *object, const char *const *symbols, function_list *callers) {
    static const bool ANSWERS[] = {false, true};
    AUTO(map_deinit) struct map answers = {0}; // by target
    size_t count;
    const struct address_range *ranges = object_code_ranges(object, &count);
    for (const struct address_range *range = ranges; range < ranges + count; range++) {
        struct slice bytes = searchable_bytes(object, *range);
        for (size_t i = 0; i < bytes.length; i++) {
            uint64_t target = call_target((const unsigned char *)bytes.data + i, range->start + i);
            if (!target || !elf_file_segment_at(object_file(object), target))
                continue;
            const bool *wanted = map_get(&answers, target);
            if (!wanted) {
                wanted = &ANSWERS[leads_to_any(object, target, symbols)];
                map_put(&answers, target, (void *)wanted);
            }
            const struct function *caller =
                *wanted ? object_function_at(object, range->start + i) : NULL;
            if (caller && (!callers->count || VEC_LAST(callers) != caller))
                VEC_PUSH(callers, caller);
        }
    }
}
