#include "code/references.h"

#include <gelf.h>

#include "base/map.h"
#include "base/order.h"
#include "base/sort.h"
#include "base/text.h"
#include "elf/dynamic.h"
#include "elf/elf_file.h"

enum {
    NEIGHBOURHOOD = 1 << 12, // bytes; functions that share code come from one source file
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

static struct slice bytes_of(const struct object *object, struct address_range range) {
    struct slice bytes = object_bytes(object, range.start);
    bytes.length = MIN(bytes.length, range.end - range.start);
    return bytes;
}

static void search_all_code(const struct object *object, const struct pattern_search *search) {
    size_t count;
    const struct address_range *ranges = object_code_ranges(object, &count);
    for (size_t i = 0; i < count; i++)
        arch_find_patterns(bytes_of(object, ranges[i]), ranges[i].start, search);
}

// ---- Jumps past an entry ----

static bool is_jump_from_outside(void *context, const struct code_pattern *jump) {
    const struct cfg *cfg = context;
    return cfg_node_at(cfg, jump->target) != NO_NODE && !cfg_holds(cfg, jump->source) &&
           (!object_function_at(cfg->object, jump->source) ||
            instruction_starts_at(cfg->object, jump->source));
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

static bool has_jump_into(const struct cfg *cfg, uint64_t last, unsigned kinds, uint64_t distance) {
    struct address_range range = code_around(cfg->object, last, distance);
    struct pattern_search search = {kinds, cfg->function->address + 1, last + 1,
                                    is_jump_from_outside, (void *)cfg};
    return arch_find_patterns(bytes_of(cfg->object, range), range.start, &search);
}

bool is_entered_from_outside(const struct cfg *cfg, uint64_t last) {
    return has_jump_into(cfg, last, PATTERN_SHORT_JUMP | PATTERN_SHORT_BRANCH,
                         SHORT_JUMP_REACH + last - cfg->function->address) ||
           has_jump_into(cfg, last, PATTERN_JUMP | PATTERN_BRANCH, NEIGHBOURHOOD);
}

// ---- References to functions ----

struct indexer {
    struct references *references;
    struct map entries;
    uint64_t lowest, highest;
};

static void note_reference(struct indexer *indexer, struct reference reference) {
    if (reference.target >= indexer->lowest && reference.target <= indexer->highest &&
        map_get(&indexer->entries, reference.target))
        VEC_PUSH(&indexer->references->to_functions, reference);
}

static bool note_pattern(void *indexer, const struct code_pattern *found) {
    enum reference_kind kind = found->kind & (PATTERN_ADDRESS | PATTERN_ABSOLUTE)
                                   ? REFERENCE_ADDRESS
                               : found->kind == PATTERN_CALL ? REFERENCE_CALL
                                                             : REFERENCE_JUMP;
    note_reference(indexer, (struct reference){found->target, found->source, kind});
    return false;
}

// Notes each aligned word of a segment that is a function's address. A pointer that only the loader
// fills in is found too, since the relocation that holds its value lies in a loaded segment.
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
    struct indexer indexer = {.references = references, .lowest = UINT64_MAX};
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++) {
        map_put(&indexer.entries, functions[i].address, (void *)&functions[i]);
        indexer.lowest = i ? indexer.lowest : functions[i].address;
        indexer.highest = functions[i].address;
    }
    unsigned kinds =
        PATTERN_CALL | PATTERN_JUMP | PATTERN_BRANCH | PATTERN_SHORT_JUMP | PATTERN_ADDRESS;
    // Only a file that is loaded at a fixed address can have addresses in its code.
    GElf_Ehdr header;
    if (gelf_getehdr(object_elf(object), &header) && header.e_type == ET_EXEC)
        kinds |= PATTERN_ABSOLUTE;
    search_all_code(object, &(struct pattern_search){kinds, indexer.lowest, indexer.highest + 1,
                                                     note_pattern, &indexer});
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

// In a file that can be loaded anywhere, addresses are small numbers, and need a relocation.
static bool is_address(struct object *object, uint64_t source) {
    GElf_Ehdr header;
    uint64_t offset, before = 0;
    if ((gelf_getehdr(object_elf(object), &header) && header.e_type == ET_EXEC) ||
        object_function_at(object, source))
        return true;
    struct slice bytes = object_bytes(object, source - sizeof before);
    if (bytes.length >= sizeof before)
        memcpy(&before, bytes.data, sizeof before);
    const struct dynamic *dynamic = object_dynamic(object);
    bool packed = false; // such relocations leave the address in the data
    for (size_t i = 0; i < dynamic->entry_count; i++)
        packed |= dynamic->entries[i].d_tag == DT_RELR;
    return before == arch.relocation_relative ||
           (packed && !object_code_offset(object, source, &offset));
}

bool references_take_address(struct references *references, const struct function *function) {
    size_t count;
    const struct reference *uses = references_to(references, function, &count);
    for (size_t i = 0; i < count; i++)
        if (uses[i].kind == REFERENCE_ADDRESS && is_address(references->object, uses[i].source))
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
    return instruction->flow != FLOW_NEXT && instruction->operand.base == CPU_PC &&
           leads_to_any(object, instruction_target(instruction), symbols);
}

uint64_t address_named_in(const struct object *object, const struct instruction *instruction) {
    if (!instruction->stores || instruction->flow != FLOW_NEXT ||
        instruction->reg != CPU_NO_REGISTER)
        return instruction_target(instruction);
    return arch_stored_address(bytes_of(
        object, (struct address_range){instruction->address, instruction_end(instruction)}));
}

const struct function *function_named_in(struct object *object,
                                         const struct instruction *instruction) {
    return object_function_entered_at(object, address_named_in(object, instruction));
}

struct caller_search {
    struct object *object;
    const char *const *symbols;
    function_list *callers;
    struct map answers; // by target: whether it is one of the symbols
};

static bool note_caller(void *context, const struct code_pattern *call) {
    static const bool ANSWERS[] = {false, true};
    struct caller_search *search = context;
    if (!call->target || !elf_file_segment_at(object_file(search->object), call->target))
        return false;
    const bool *wanted = map_get(&search->answers, call->target);
    if (!wanted) {
        wanted = &ANSWERS[leads_to_any(search->object, call->target, search->symbols)];
        map_put(&search->answers, call->target, (void *)wanted);
    }
    const struct function *caller =
        *wanted ? object_function_at(search->object, call->source) : NULL;
    if (caller && (!search->callers->count || VEC_LAST(search->callers) != caller))
        VEC_PUSH(search->callers, caller);
    return false;
}

void find_callers_of(struct object *object, const char *const *symbols, function_list *callers) {
    struct caller_search search = {object, symbols, callers, .answers = {0}};
    search_all_code(object,
                    &(struct pattern_search){PATTERN_CALL | PATTERN_JUMP | PATTERN_THROUGH_SLOT, 0,
                                             UINT64_MAX, note_caller, &search});
    map_deinit(&search.answers);
}
