#include "elf/functions.h"

#include "arch/arch.h"
#include "base/order.h"
#include "base/text.h"
#include "elf/names.h"

enum {
    LARGEST_FUNCTION = 1 << 20, // bytes; no more of one is searched for jumps
    MOST_ALIASES = 4096,        // folding of identical code can give one address thousands of names
    MOST_NAMESAKES = 256,       // how many symbols of one name are looked at
};

// A stretch of code that starts at a symbol or an unwind range: a function, or a part of one.
struct block {
    struct address_range range;
    const struct symbol *symbols; // the preferred name first; NULL if it has none
    size_t symbol_count;
    const struct unwind_range *unwind; // NULL if none starts here
    struct block *parent;
    struct block *next_part; // chains a function's block and those of its parts
    bool mid_frame;          // there is no return address on top of the stack at its start
    bool split;              // a part of another function, whether or not that was found
};

struct builder {
    struct symbols *symbols;
    const unwind_ranges *unwind;
    const struct go_table *go;
    VEC(struct block) blocks; // by address
    struct functions *functions;
};

static int compare_blocks(const void *left, const void *right) {
    const struct block *a = left, *b = right;
    return COMPARE(a->range.start, b->range.start);
}

static struct block *block_at(const struct builder *builder, uint64_t address) {
    struct block key = {.range.start = address};
    return bsearch(&key, builder->blocks.items, builder->blocks.count, sizeof key, compare_blocks);
}

// One pass over the symbols and the unwind ranges together, in order of address.
struct sweep {
    const struct symbol *symbol, *symbols_end;
    const struct unwind_range *unwind, *unwind_end;
    const struct unwind_range *passed; // the last unwind range taken, or NULL
    uint64_t covered;                  // the highest end of the blocks so far
};

// The address of the next symbol or unwind range.
static uint64_t next_start(const struct sweep *sweep) {
    const struct symbol *symbol = sweep->symbol;
    while (symbol < sweep->symbols_end && symbol->kind == SYMBOL_OTHER)
        symbol++;
    return MIN(symbol < sweep->symbols_end ? symbol->address : UINT64_MAX,
               sweep->unwind < sweep->unwind_end ? sweep->unwind->start : UINT64_MAX);
}

// Makes a block of the symbols and the unwind range at `start`. If one of the symbols is an IFUNC,
// the block gets only the IFUNC's names, and not its resolver's.
static struct block take_block(struct sweep *sweep, uint64_t start) {
    struct block block = {.range = {start, start}};
    for (; sweep->unwind < sweep->unwind_end && sweep->unwind->start <= start; sweep->unwind++)
        block.unwind = sweep->passed = sweep->unwind;
    // A symbol may lie inside an unwind range: that of the signal trampoline starts a byte early.
    block.mid_frame = sweep->passed && start < sweep->passed->end && !sweep->passed->entry;
    for (; sweep->symbol < sweep->symbols_end && sweep->symbol->address <= start; sweep->symbol++) {
        const struct symbol *symbol = sweep->symbol;
        if (symbol->kind > SYMBOL_LABEL)
            continue;
        if (!block.symbols)
            block.symbols = symbol;
        block.symbol_count += symbol->kind == block.symbols->kind;
        block.range.end = MAX(block.range.end, start + MIN(symbol->size, symbol->limit - start));
    }
    return block;
}

static void find_blocks(struct builder *builder) {
    struct sweep sweep = {builder->symbols->all.items,
                          builder->symbols->all.items,
                          builder->unwind->items,
                          builder->unwind->items,
                          NULL,
                          0};
    if (sweep.symbol)
        sweep.symbols_end += builder->symbols->all.count;
    if (sweep.unwind)
        sweep.unwind_end += builder->unwind->count;

    for (uint64_t start; (start = next_start(&sweep)) != UINT64_MAX;) {
        struct block block = take_block(&sweep, start);
        bool inside = start < sweep.covered;
        bool typed = block.symbols && block.symbols->kind != SYMBOL_LABEL;
        if ((!block.symbols && !block.unwind) || (inside && !typed))
            continue;
        if (block.range.end == start) {
            block.range.end = block.unwind ? block.unwind->end
                              : inside     ? sweep.covered
                                           : MIN(next_start(&sweep), block.symbols->limit);
        }
        const GElf_Phdr *segment = &elf_file_segment_at(builder->symbols->file, start)->header;
        block.range.end = MIN(block.range.end, segment->p_vaddr + segment->p_filesz);
        sweep.covered = MAX(sweep.covered, block.range.end);
        VEC_PUSH(&builder->blocks, block);
    }
}

enum jump_kind {
    JUMP_NONE,
    JUMP_ALWAYS,
    JUMP_CONDITIONAL,
};

static bool note_jump(void *context, const struct code_pattern *jump) {
    enum jump_kind *kind = context;
    *kind = jump->kind == PATTERN_BRANCH ? JUMP_CONDITIONAL : JUMP_ALWAYS;
    return *kind == JUMP_CONDITIONAL;
}

// Whether `from` jumps into `to`. This searches for the bytes of such a jump without decoding the
// code, since other bytes are most unlikely to spell both a jump's opcode and the right distance.
static enum jump_kind jump_between(const struct builder *builder, const struct block *from,
                                   const struct block *to) {
    struct slice code = elf_file_bytes(builder->symbols->file, from->range.start);
    code.length = MIN(code.length, MIN(from->range.end - from->range.start, LARGEST_FUNCTION));
    enum jump_kind kind = JUMP_NONE;
    struct pattern_search search = {PATTERN_JUMP | PATTERN_BRANCH, to->range.start, to->range.end,
                                    note_jump, &kind};
    arch_find_patterns(code, from->range.start, &search);
    return kind;
}

// Compilers write a cold part's unwind entry right after its function's, and linkers keep the
// order.
static struct block *block_described_before(const struct builder *builder,
                                            const struct block *part) {
    return part->unwind ? block_at(builder, part->unwind->previous) : NULL;
}

// The function that a part such as `parse.cold` was split from; NULL if that is not clear. Static
// functions of several source files may be called `parse`. Then the one that jumps to the part
// wins, or else the one from the same source file, or else the global one.
static struct block *find_named_parent(const struct builder *builder, const struct block *part,
                                       struct slice name) {
    struct block *best = NULL, *before = block_described_before(builder, part);
    for (size_t i = 0; before && i < MIN(before->symbol_count, MOST_ALIASES); i++) {
        const char *alias = before->symbols[i].name;
        if (strncmp(alias, name.data, name.length) == 0 && !alias[name.length])
            return before;
    }
    const struct symbol *first = symbols_named(builder->symbols, name, NULL);
    if (first && !symbols_named(builder->symbols, name, first))
        return block_at(builder, first->address);
    unsigned best_score = 0, tried = 0;
    bool tied = false;
    for (const struct symbol *symbol = NULL;
         (symbol = symbols_named(builder->symbols, name, symbol)) && tried++ < MOST_NAMESAKES;) {
        struct block *block = block_at(builder, symbol->address);
        if (!block || block == best)
            continue;
        unsigned score = 1 + 4 * (jump_between(builder, block, part) != JUMP_NONE) +
                         2 * (symbol->source && symbol->source == part->symbols->source) +
                         (symbol->binding != STB_LOCAL);
        tied = score == best_score || (tied && score < best_score);
        if (score > best_score) {
            best = block;
            best_score = score;
        }
    }
    return tied ? NULL : best;
}

static void judge_named_block(const struct builder *builder, struct block *block) {
    bool doubtful;
    struct slice name = {block->symbols->name, name_split_parent(block->symbols->name, &doubtful)};
    if (!name.length || go_table_function_at(builder->go, block->range.start))
        return;
    struct block *parent = find_named_parent(builder, block, name);
    block->split = !doubtful || block->mid_frame ||
                   (parent && jump_between(builder, parent, block) != JUMP_NONE);
    block->parent = block->split ? parent : NULL;
}

// Decides whether code with no symbol is a cold part of the function whose unwind entry comes
// before its own. If it starts inside a frame, any jump from that function shows so. If it starts
// with no frame, it could be a function reached by a tail call. Then the jump must be conditional,
// and the code must lie at a lower address, where linkers put cold code.
static void judge_unnamed_block(const struct builder *builder, struct block *block) {
    struct block *before = block_described_before(builder, block);
    if (!before || (block->unwind->entry && before->range.start < block->range.start))
        return;
    enum jump_kind needed = block->unwind->entry ? JUMP_CONDITIONAL : JUMP_ALWAYS;
    block->split = jump_between(builder, before, block) >= needed;
    block->parent = block->split ? before : NULL;
}

static void attach_parts(struct builder *builder) {
    VEC_FOREACH (block, &builder->blocks) {
        if (block->symbols)
            judge_named_block(builder, block);
        else
            judge_unnamed_block(builder, block);
    }
    for (size_t i = builder->blocks.count; i-- > 0;) {
        struct block *part = &builder->blocks.items[i];
        if (part->parent && part->parent->split)
            part->parent = NULL;
        if (part->parent) {
            part->next_part = part->parent->next_part;
            part->parent->next_part = part;
        }
    }
}

static bool has_name(struct strings names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (text_equal(names.items[i], name))
            return true;
    return false;
}

static void set_names(struct builder *builder, const struct block *block,
                      struct function *function) {
    size_t count = MIN(block->symbol_count, MOST_ALIASES);
    const char **names = arena_alloc(&builder->functions->arena, count * sizeof *names);
    function->symbols.items = names;
    function->local = true;
    for (const struct symbol *symbol = block->symbols; symbol < block->symbols + count; symbol++) {
        function->exported |= symbol->exported;
        function->local &= symbol->binding == STB_LOCAL;
        if (!has_name(function->symbols, symbol->name))
            names[function->symbols.count++] = symbol->name;
    }
    function->resolver = block->symbols->kind == SYMBOL_RESOLVER;
    function->untyped = block->symbols->kind == SYMBOL_LABEL && !block->unwind;
}

// Go's compiler makes a wrapper between its two calling conventions, and gives it the name of the
// function that it wraps.
static bool is_abi_wrapper(const struct builder *builder, const struct go_function *go,
                           const char *name) {
    if (!go->generated)
        return false;
    unsigned tried = 0;
    for (const struct symbol *symbol = NULL;
         (symbol = symbols_named(builder->symbols, slice_of(name), symbol)) &&
         tried++ < MOST_NAMESAKES;) {
        const struct go_function *other = go_table_function_at(builder->go, symbol->address);
        if (other && !other->generated)
            return true;
    }
    return false;
}

static void set_traits(const struct builder *builder, struct function *function) {
    const char *name = function->symbols.items[0];
    const struct go_function *go = go_table_function_at(builder->go, function->address);
    if (go) {
        function->language = LANGUAGE_GO;
        function->wrapper = is_abi_wrapper(builder, go, name);
        function->assembly = go->assembly || function->wrapper;
        return;
    }
    if (builder->go->version && !builder->go->functions.count && strchr(name, '.')) {
        // Go's table is in a format that we can't read, so treat the function as we do assembly,
        // and assume nothing of how it is called.
        function->language = LANGUAGE_GO;
        function->assembly = true;
        return;
    }
    struct name_traits traits = name_traits(name);
    function->language = traits.language;
    function->clone = traits.clone;
    function->partial = traits.partial;
    function->wrapper = traits.thunk;
}

static void add_function(struct builder *builder, const struct block *block) {
    struct function function = {
        .address = block->range.start,
        .jumped_into = block->split || block->mid_frame,
    };
    for (const struct block *part = block; part; part = part->next_part)
        function.range_count++;
    struct address_range *range =
        arena_alloc(&builder->functions->arena, function.range_count * sizeof *range);
    function.ranges = range;
    for (const struct block *part = block; part; part = part->next_part)
        *range++ = part->range;
    if (block->symbols) {
        set_names(builder, block, &function);
        set_traits(builder, &function);
    }
    VEC_PUSH(&builder->functions->all, function);
}

static int compare_functions(const void *left, const void *right) {
    const struct function *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

static void add_spans(struct builder *builder) {
    struct functions *functions = builder->functions;
    const struct function *next = functions->all.items;
    uint64_t reach = 0;
    VEC_RESERVE(&functions->spans, builder->blocks.count);
    VEC_FOREACH (block, &builder->blocks) {
        reach = MAX(reach, block->range.end);
        struct function_span span = {block->range, reach, NULL};
        if (block->parent) {
            struct function key = {.address = block->parent->range.start};
            span.function = bsearch(&key, functions->all.items, functions->all.count, sizeof key,
                                    compare_functions);
        } else {
            span.function = next++;
        }
        VEC_PUSH(&functions->spans, span);
    }
}

void functions_init(struct symbols *symbols, const unwind_ranges *unwind, const struct go_table *go,
                    struct functions *functions) {
    *functions = (struct functions){0};
    struct builder builder = {
        .symbols = symbols, .unwind = unwind, .go = go, .functions = functions};
    find_blocks(&builder);
    attach_parts(&builder);
    VEC_RESERVE(&functions->all, builder.blocks.count);
    VEC_FOREACH (block, &builder.blocks)
        if (!block->parent)
            add_function(&builder, block);
    add_spans(&builder);
    vec_deinit(&builder.blocks);
}

void functions_deinit(struct functions *functions) {
    vec_deinit(&functions->all);
    vec_deinit(&functions->spans);
    arena_deinit(&functions->arena);
}

const struct function *functions_at(const struct functions *functions, uint64_t address) {
    const struct function_span *spans = functions->spans.items;
    size_t low = 0, high = functions->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans[middle].range.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && address < spans[low].reach)
        if (address < spans[low].range.end)
            return spans[low].function;
    return NULL;
}
