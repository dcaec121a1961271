#include "elf/dynamic.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/order.h"
#include "base/sort.h"

uint64_t dynamic_value(const struct dynamic *dynamic, int64_t tag) {
    for (size_t i = 0; i < dynamic->entry_count; i++)
        if (dynamic->entries[i].d_tag == tag)
            return dynamic->entries[i].d_un.d_val;
    return 0;
}

static struct slice view_table(const struct dynamic *dynamic, int64_t tag, uint64_t size) {
    uint64_t address = dynamic_value(dynamic, tag);
    struct slice bytes = address ? elf_file_bytes(dynamic->file, address) : (struct slice){0};
    return size && size <= bytes.length ? (struct slice){bytes.data, size} : (struct slice){0};
}

void dynamic_init(const struct elf_file *file, struct dynamic *dynamic) {
    *dynamic = (struct dynamic){.file = file};
    const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return;
    struct slice bytes = elf_file_read(file, segment->p_offset, segment->p_filesz);
    dynamic->entries = (const Elf64_Dyn *)bytes.data;
    while (dynamic->entry_count < bytes.length / sizeof(Elf64_Dyn) &&
           dynamic->entries[dynamic->entry_count].d_tag != DT_NULL)
        dynamic->entry_count++;
    dynamic->table.names = view_table(dynamic, DT_STRTAB, dynamic_value(dynamic, DT_STRSZ));
}

void dynamic_deinit(struct dynamic *dynamic) {
    vec_deinit(&dynamic->symbolic);
    vec_deinit(&dynamic->relative);
}

const char *dynamic_string(const struct dynamic *dynamic, int64_t tag, size_t index) {
    for (size_t i = 0; i < dynamic->entry_count; i++)
        if (dynamic->entries[i].d_tag == tag && index-- == 0)
            return string_table_at(dynamic->table.names, dynamic->entries[i].d_un.d_val);
    return NULL;
}

static int compare_relocations(const void *left, const void *right) {
    const Elf64_Rela *a = left, *b = right;
    return COMPARE(a->r_offset, b->r_offset);
}

static void add_relocations(struct slice table, bool relative, relocation_list *list) {
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= table.length; at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, table.data + at, sizeof relocation);
        if ((ELF64_R_TYPE(relocation.r_info) == arch.relocation_relative) == relative)
            VEC_PUSH(list, relocation);
    }
}

// The relative relocations, or all the others.
static const relocation_list *relocations_of(struct dynamic *dynamic, bool relative) {
    relocation_list *list = relative ? &dynamic->relative : &dynamic->symbolic;
    bool *loaded = relative ? &dynamic->has_relative : &dynamic->has_symbolic;
    if (*loaded)
        return list;
    *loaded = true;
    if (dynamic->entries) {
        add_relocations(view_table(dynamic, DT_RELA, dynamic_value(dynamic, DT_RELASZ)), relative,
                        list);
        add_relocations(view_table(dynamic, DT_JMPREL, dynamic_value(dynamic, DT_PLTRELSZ)),
                        relative, list);
    } else {
        static const char *const sections[] = {".rela.dyn", ".rela.plt", ".rela.iplt"};
        const struct elf_file *file = dynamic->file;
        for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
            add_relocations(elf_file_section_view(file, elf_file_section(file, sections[i])),
                            relative, list);
    }
    VEC_SORT_BY(list, r_offset);
    return list;
}

static struct cursor cursor_at(const struct dynamic *dynamic, uint64_t address) {
    struct slice bytes = elf_file_bytes(dynamic->file, address);
    return cursor_over(bytes.data, bytes.length);
}

// A GNU hash table does not state the number of symbols. Each bucket gives the first symbol of a
// chain, so the last symbol is the end of the chain that starts highest.
static uint64_t count_by_gnu_hash(struct cursor cursor) {
    uint64_t buckets = cursor_unsigned(&cursor, 4), first = cursor_unsigned(&cursor, 4);
    uint64_t filter_words = cursor_unsigned(&cursor, 4), last = 0;
    cursor_bytes(&cursor, 4 + filter_words * 8);
    for (uint64_t i = 0; i < buckets && !cursor.failed; i++) {
        uint64_t start = cursor_unsigned(&cursor, 4);
        last = MAX(start, last);
    }
    if (last < first)
        return first;
    cursor_bytes(&cursor, (last - first) * 4);
    while (!(cursor_unsigned(&cursor, 4) & 1) && !cursor.failed)
        last++;
    return cursor.failed ? 0 : last + 1;
}

static uint64_t count_symbols(struct dynamic *dynamic) {
    const struct section *section = elf_file_section_of_type(dynamic->file, SHT_DYNSYM);
    if (section)
        return section->header.sh_size / sizeof(Elf64_Sym);
    if (dynamic_value(dynamic, DT_HASH)) {
        struct cursor cursor = cursor_at(dynamic, dynamic_value(dynamic, DT_HASH) + 4);
        return cursor_unsigned(&cursor, 4);
    }
    uint64_t hash = dynamic_value(dynamic, DT_GNU_HASH);
    uint64_t count = hash ? count_by_gnu_hash(cursor_at(dynamic, hash)) : 0;
    // The GNU hash table lists only exports, so with none it gives no count. The relocations name
    // the imports.
    const relocation_list *symbolic = relocations_of(dynamic, false);
    VEC_FOREACH (relocation, symbolic)
        count = MAX(count, ELF64_R_SYM(relocation->r_info) + 1);
    return count;
}

const struct symbol_table *dynamic_symbols(struct dynamic *dynamic) {
    struct symbol_table *table = &dynamic->table;
    if (dynamic->has_symbols || !dynamic->entries)
        return table;
    dynamic->has_symbols = true;
    const struct elf_file *file = dynamic->file;
    table->names = elf_file_keep(file, table->names);
    struct slice bytes = elf_file_keep(
        file, view_table(dynamic, DT_SYMTAB, count_symbols(dynamic) * sizeof(Elf64_Sym)));
    table->symbols = (const Elf64_Sym *)bytes.data;
    table->count = bytes.length / sizeof(Elf64_Sym);
    bytes =
        elf_file_keep(file, view_table(dynamic, DT_VERSYM, table->count * sizeof(Elf64_Versym)));
    table->versions = (const Elf64_Versym *)bytes.data;
    return table;
}

static const Elf64_Rela *find_relocation(const relocation_list *list, uint64_t address) {
    Elf64_Rela key = {.r_offset = address};
    return list->count ? bsearch(&key, list->items, list->count, sizeof key, compare_relocations)
                       : NULL;
}

const Elf64_Rela *dynamic_relocation_at(struct dynamic *dynamic, uint64_t address) {
    return find_relocation(relocations_of(dynamic, false), address);
}

// Most linkers store the address in the word as well as in its relocation. lld leaves the word 0.
uint64_t dynamic_pointer_at(struct dynamic *dynamic, uint64_t address) {
    struct cursor cursor = cursor_at(dynamic, address);
    uint64_t stored = cursor_unsigned(&cursor, 8);
    const Elf64_Rela *relocation =
        stored ? NULL : find_relocation(relocations_of(dynamic, true), address);
    return relocation ? (uint64_t)relocation->r_addend : stored;
}

uint64_t dynamic_data_slot(struct dynamic *dynamic, const char *name) {
    const struct symbol_table *table = dynamic_symbols(dynamic);
    const relocation_list *symbolic = relocations_of(dynamic, false);
    VEC_FOREACH (relocation, symbolic) {
        uint64_t index = ELF64_R_SYM(relocation->r_info);
        if (ELF64_R_TYPE(relocation->r_info) == arch.relocation_got && index < table->count &&
            ELF64_ST_TYPE(table->symbols[index].st_info) == STT_OBJECT &&
            strcmp(string_table_at(table->names, table->symbols[index].st_name) ?: "", name) == 0)
            return relocation->r_offset;
    }
    return 0;
}
