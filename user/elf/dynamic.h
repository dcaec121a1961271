// What a file tells the loader. It is read as the loader reads it, with no need of section headers.
#pragma once

#include "elf/elf_file.h"

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    struct slice names;
    const Elf64_Versym *versions; // one for each symbol, or NULL
};

typedef VEC(Elf64_Rela) relocation_list;

struct dynamic {
    const struct elf_file *file;
    const Elf64_Dyn *entries;
    size_t entry_count;
    struct symbol_table table; // until dynamic_symbols() is called, only a view of the names
    // By address. The relative ones may be millions, and are seldom needed, so they are kept apart.
    relocation_list symbolic, relative;
    bool has_symbols, has_symbolic, has_relative;
};

void dynamic_init(const struct elf_file *file, struct dynamic *dynamic);
void dynamic_deinit(struct dynamic *dynamic);

// The value of the first entry with that tag, or 0.
uint64_t dynamic_value(const struct dynamic *dynamic, int64_t tag);
// The string of the `index`th entry with that tag, or NULL. It may be a view of the file.
const char *dynamic_string(const struct dynamic *dynamic, int64_t tag, size_t index);
const struct symbol_table *dynamic_symbols(struct dynamic *dynamic);

// The relocation of the word at `address`; NULL if it has none, or a relative one. A static
// program's are found too.
const Elf64_Rela *dynamic_relocation_at(struct dynamic *dynamic, uint64_t address);
// The file's own address that the word at `address` holds once loaded; 0 if it can't be read.
uint64_t dynamic_pointer_at(struct dynamic *dynamic, uint64_t address);
// The slot of the global offset table that holds the address of this variable, or 0.
uint64_t dynamic_data_slot(struct dynamic *dynamic, const char *name);
