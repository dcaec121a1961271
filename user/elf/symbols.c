#include "elf/symbols.h"

#include <xxhash.h>

#include "base/order.h"
#include "base/sort.h"
#include "base/text.h"
#include "elf/names.h"

enum {
    VERSION_HIDDEN = 0x8000
};

void symbols_deinit(struct symbols *symbols) {
    vec_deinit(&symbols->all);
    vec_deinit(&symbols->by_name);
    arena_deinit(&symbols->arena);
}

// Sets the kind and limit of a symbol from the file that holds its table.
static void classify(const struct symbols *symbols, const struct elf_file *holder,
                     const Elf64_Sym *entry, struct symbol *symbol) {
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    symbol->kind = type == STT_OBJECT ? SYMBOL_DATA : SYMBOL_OTHER;
    const struct segment *segment = elf_file_segment_at(symbols->file, symbol->address);
    if (!segment || !(segment->header.p_flags & PF_X))
        return;
    symbol->limit = segment->header.p_vaddr + segment->header.p_filesz;

    bool placed = entry->st_shndx < holder->sections.count && entry->st_shndx < SHN_LORESERVE;
    if (placed) {
        const GElf_Shdr *section = &holder->sections.items[entry->st_shndx].header;
        uint64_t end = section->sh_addr + section->sh_size;
        // mold gives each PLT stub a symbol, such as `printf$plt`.
        if (!(section->sh_flags & SHF_EXECINSTR) ||
            section_holds_plt(&holder->sections.items[entry->st_shndx]) ||
            symbol->address < section->sh_addr || symbol->address >= end)
            return;
        symbol->limit = MIN(end, symbol->limit);
    }
    if (type == STT_FUNC)
        symbol->kind = SYMBOL_FUNCTION;
    else if (type == STT_GNU_IFUNC)
        symbol->kind = SYMBOL_RESOLVER;
    else if (type == STT_NOTYPE && placed && symbol->binding != STB_LOCAL)
        symbol->kind = SYMBOL_LABEL;
}

static bool read_symbol(struct symbols *symbols, const struct elf_file *holder,
                        const struct symbol_table *table, size_t index, struct symbol *symbol) {
    const Elf64_Sym *entry = &table->symbols[index];
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    const char *name = string_table_at(table->names, entry->st_name);
    if (!name || !*name || entry->st_shndx == SHN_UNDEF || type == STT_FILE || type == STT_SECTION)
        return false;
    // Go's linker gives each section of C code a function's symbol, such as `runtime/cgo(.text)`.
    if (type == STT_FUNC && ELF64_ST_BIND(entry->st_info) == STB_LOCAL && strstr(name, "(.text"))
        return false;
    *symbol = (struct symbol){
        .name = name,
        .address = entry->st_value,
        .size = entry->st_size,
        .binding = ELF64_ST_BIND(entry->st_info),
        .old_version = table->versions && (table->versions[index] & VERSION_HIDDEN),
    };
    // An @ starts a symbol's version, unless a dot or slash comes first: then it is a Go name, and
    // the @ belongs to a module's version.
    const char *version = strpbrk(name + 1, "@./");
    if (version && *version == '@') {
        symbol->name = arena_string_n(&symbols->arena, name, version - name);
        symbol->old_version = version[1] != '@';
    }
    // An empty cold part has the address of whatever follows it, and must not become a name of
    // that.
    bool doubtful;
    if (type == STT_TLS || (!symbol->size && name_split_parent(name, &doubtful)))
        symbol->kind = SYMBOL_OTHER;
    else
        classify(symbols, holder, entry, symbol);
    return true;
}

void symbols_add_exports(struct symbols *symbols, const struct symbol_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        struct symbol symbol;
        if (!read_symbol(symbols, symbols->file, table, i, &symbol))
            continue;
        symbol.exported = symbol.binding != STB_LOCAL;
        VEC_PUSH(&symbols->all, symbol);
    }
}

static struct symbol_table read_table(const struct elf_file *holder) {
    const struct section *section = elf_file_section_of_type(holder, SHT_SYMTAB);
    if (!section || section->header.sh_link >= holder->sections.count)
        return (struct symbol_table){0};
    struct slice bytes = elf_file_align(holder, elf_file_section_view(holder, section));
    return (struct symbol_table){
        .symbols = (const Elf64_Sym *)bytes.data,
        .count = bytes.length / sizeof(Elf64_Sym),
        .names = elf_file_section_bytes(holder, &holder->sections.items[section->header.sh_link]),
    };
}

static bool confine(struct symbol *symbol, const unwind_ranges *bounds) {
    if (symbol->kind > SYMBOL_LABEL)
        // data is kept, unless it lies among code, which gives it a limit
        return !symbol->limit;
    const struct unwind_range *range = eh_frame_find(bounds, symbol->address);
    if (!range)
        return false;
    symbol->size = range->end - range->start;
    symbol->limit = range->end;
    return true;
}

void symbols_add_table(struct symbols *symbols, const struct elf_file *holder,
                       const unwind_ranges *bounds) {
    struct symbol_table table = read_table(holder);
    VEC_RESERVE(&symbols->all, symbols->all.count + table.count);
    uint32_t source = 0;
    for (size_t i = 0; i < table.count; i++) {
        source += ELF64_ST_TYPE(table.symbols[i].st_info) == STT_FILE;
        struct symbol symbol;
        if (!read_symbol(symbols, holder, &table, i, &symbol) ||
            (bounds && !confine(&symbol, bounds)))
            continue;
        symbol.source = symbol.binding == STB_LOCAL ? source : 0;
        VEC_PUSH(&symbols->all, symbol);
    }
}

void symbols_add_go(struct symbols *symbols, const struct go_table *go) {
    if (!go->functions.count)
        return;
    AUTO_FREE bool *named = mem_zeroed(go->functions.count, sizeof *named);
    VEC_FOREACH (symbol, &symbols->all) {
        const struct go_function *function = go_table_function_at(go, symbol->address);
        if (symbol->kind != SYMBOL_FUNCTION || !function || function->start != symbol->address)
            continue;
        if (!symbol->size) { // a marker such as runtime.text
            symbol->kind = SYMBOL_OTHER;
            continue;
        }
        named[function - go->functions.items] = true;
        if (text_ends_with(symbol->name, ".abi0"))
            symbol->name = arena_string_n(&symbols->arena, symbol->name,
                                          strlen(symbol->name) - strlen(".abi0"));
    }
    VEC_FOREACH (function, &go->functions) {
        if (named[function - go->functions.items])
            continue;
        struct symbol symbol = {
            .name = arena_string(&symbols->arena, function->name),
            .address = function->start,
            .size = function->end - function->start,
            .limit = function->end,
            .kind = SYMBOL_FUNCTION,
            .binding = STB_GLOBAL,
        };
        VEC_PUSH(&symbols->all, symbol);
    }
}

static unsigned visibility(const struct symbol *symbol) {
    return symbol->exported * 4 + !symbol->old_version * 2 + (symbol->binding != STB_LOCAL);
}

bool symbol_outranks(const struct symbol *a, const struct symbol *b) {
    return visibility(a) > visibility(b);
}

#define ORDER_BY(a, b)                                                                             \
    do {                                                                                           \
        if ((a) != (b))                                                                            \
            return (a) < (b) ? -1 : 1;                                                             \
    } while (0)

// Among glibc's aliases this picks `malloc` over `__libc_malloc`, `strchr` over the weak `index`,
// `free` over the outdated `cfree`, and `open` over `open64`.
static int compare_aliases(const void *left, const void *right) {
    const struct symbol *a = left, *b = right;
    ORDER_BY(a->kind, b->kind);
    ORDER_BY(b->exported, a->exported);
    ORDER_BY(a->old_version, b->old_version);
    // An empty function has the address of the next, whose name is the right one.
    ORDER_BY(a->size == 0, b->size == 0);
    ORDER_BY(strspn(a->name, "_"), strspn(b->name, "_"));
    ORDER_BY(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
    ORDER_BY(a->binding == STB_WEAK, b->binding == STB_WEAK);
    ORDER_BY(strlen(a->name), strlen(b->name));
    return strcmp(a->name, b->name);
}

void symbols_sort(struct symbols *symbols) {
    VEC_SORT_BY(&symbols->all, address);
    struct symbol *all = symbols->all.items;
    for (size_t first = 0, end = 1; first < symbols->all.count; first = end++) {
        while (end < symbols->all.count && all[end].address == all[first].address)
            end++;
        if (end - first > 1)
            qsort(all + first, end - first, sizeof *all, compare_aliases);
    }
}

static const struct symbol **bucket_of(const struct symbols *symbols, struct slice name) {
    return &symbols->by_name.items[XXH3_64bits(name.data, name.length) % symbols->by_name.count];
}

static void index_names(struct symbols *symbols) {
    size_t count = symbols->by_name.count = symbols->by_name.capacity = symbols->all.count + 1;
    symbols->by_name.items = mem_zeroed(count, sizeof(struct symbol *));
    for (size_t i = symbols->all.count; i-- > 0;) {
        struct symbol *symbol = &symbols->all.items[i];
        const struct symbol **bucket = bucket_of(symbols, slice_of(symbol->name));
        symbol->same_bucket = *bucket;
        *bucket = symbol;
    }
}

const struct symbol *symbols_named(struct symbols *symbols, struct slice name,
                                   const struct symbol *previous) {
    if (!symbols->by_name.count)
        index_names(symbols);
    const struct symbol *symbol = previous ? previous->same_bucket : *bucket_of(symbols, name);
    while (symbol &&
           (strncmp(symbol->name, name.data, name.length) != 0 || symbol->name[name.length]))
        symbol = symbol->same_bucket;
    return symbol;
}
