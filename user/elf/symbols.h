// The defined symbols of a file, gathered from every table that names its contents.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "elf/dynamic.h"
#include "elf/eh_frame.h"
#include "elf/go_table.h"

enum symbol_kind {
    SYMBOL_RESOLVER,
    SYMBOL_FUNCTION,
    SYMBOL_LABEL, // global, in code, and of no type
    SYMBOL_DATA,
    SYMBOL_OTHER,
};

struct symbol {
    const char *name; // without its version
    uint64_t address, size;
    uint64_t limit;                   // the end of its section
    const struct symbol *same_bucket; // the next in `by_name`
    uint32_t source;                  // of a local symbol: a number for its source file
    uint8_t kind, binding;
    bool exported, old_version;
};

struct symbols {
    const struct elf_file *file;
    VEC(struct symbol) all;
    VEC(const struct symbol *) by_name; // a hash table, made on first use
    struct arena arena;
};

void symbols_deinit(struct symbols *symbols);

void symbols_add_exports(struct symbols *symbols, const struct symbol_table *table);
// Adds the .symtab of the file or of its debug file, which must outlive `symbols`. `bounds` are
// given for a table that is not trusted. Then a function is added only if one of those unwind
// ranges starts at its address, and it gets that range's size.
void symbols_add_table(struct symbols *symbols, const struct elf_file *holder,
                       const unwind_ranges *bounds);
// Adds the Go functions that have no symbol yet, and drops `.abi0` from those that have.
void symbols_add_go(struct symbols *symbols, const struct go_table *go);
// Call this after the last symbol is added. It sorts them by address, then by kind, and then with
// the preferred name first.
void symbols_sort(struct symbols *symbols);

// The symbol of that name after `previous` (NULL for the first), or NULL.
const struct symbol *symbols_named(struct symbols *symbols, struct slice name,
                                   const struct symbol *previous);
// Whether `a` is the one that other files would be linked to, rather than `b` of the same name.
bool symbol_outranks(const struct symbol *a, const struct symbol *b);
