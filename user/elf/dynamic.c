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
    vec_deinit(&dynamic->relocations);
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

static void add_relocations(struct dynamic *dynamic, struct slice view) {
    struct slice bytes = elf_file_align(dynamic->file, view);
    const Elf64_Rela *relocations = (const Elf64_Rela *)bytes.data;
    size_t count = bytes.length / sizeof *relocations, next = 0;
    if (count && !dynamic->sorted) {
        while (++next < count && relocations[next - 1].r_offset < relocations[next].r_offset)
            ;
        dynamic->sorted = relocations;
        dynamic->sorted_count = next;
    }
    for (; next < count; next++)
        VEC_PUSH(&dynamic->relocations, relocations[next]);
}

static void load_relocations(struct dynamic *dynamic) {
    if (dynamic->has_relocations)
        return;
    dynamic->has_relocations = true;
    if (dynamic->entries) {
        add_relocations(dynamic, view_table(dynamic, DT_RELA, dynamic_value(dynamic, DT_RELASZ)));
        add_relocations(dynamic,
                        view_table(dynamic, DT_JMPREL, dynamic_value(dynamic, DT_PLTRELSZ)));
    } else {
        static const char *const sections[] = {".rela.dyn", ".rela.plt", ".rela.iplt"};
        const struct elf_file *file = dynamic->file;
        for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
            add_relocations(dynamic,
                            elf_file_section_view(file, elf_file_section(file, sections[i])));
    }
    VEC_SORT_BY(&dynamic->relocations, r_offset);
}

static struct cursor cursor_at(const struct dynamic *dynamic, uint64_t address) {
    struct slice bytes = elf_file_bytes(dynamic->file, address);
    return cursor_over(bytes.data, bytes.length);
}

// The symbols end with the chain that starts last.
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
    // That table leaves out imports, and says nothing of them when there are no exports.
    load_relocations(dynamic);
    for (size_t i = 0; i < dynamic->sorted_count; i++)
        count = MAX(count, ELF64_R_SYM(dynamic->sorted[i].r_info) + 1);
    VEC_FOREACH (relocation, &dynamic->relocations)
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

static const Elf64_Rela *find_relocation(const Elf64_Rela *table, size_t count, uint64_t address) {
    Elf64_Rela key = {.r_offset = address};
    return count ? bsearch(&key, table, count, sizeof key, compare_relocations) : NULL;
}

const Elf64_Rela *dynamic_relocation_at(struct dynamic *dynamic, uint64_t address) {
    load_relocations(dynamic);
    return find_relocation(dynamic->sorted, dynamic->sorted_count, address)
               ?: find_relocation(dynamic->relocations.items, dynamic->relocations.count, address);
}

uint64_t dynamic_pointer_at(struct dynamic *dynamic, uint64_t address) {
    const Elf64_Rela *relocation = dynamic_relocation_at(dynamic, address);
    if (relocation && ELF64_R_TYPE(relocation->r_info) == arch.relocation_relative)
        return relocation->r_addend;
    struct cursor cursor = cursor_at(dynamic, address);
    return cursor_unsigned(&cursor, 8);
}
