#include "debuginfo/split/split_file.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "debuginfo/split/split_check.h"
#include "elf/debug_section.h"
#include "elf/dwarf_patch.h"

enum {
    MOST_COLUMNS = 16, // of a package's index
};

// The part of a section that belongs to one unit.
struct contribution {
    uint64_t offset, size;
};

struct stored_section {
    struct debug_section source;
    char *copy; // all of it, and a NUL; or NULL if it is read where it lies in the file
};

struct split_unit {
    const struct stored_section *holder; // .debug_info.dwo or .debug_types.dwo
    enum dwarf_section kind;             // which of those
    struct contribution parts[DWARF_SECTION_COUNT];

    bool tried; // whether it has been opened, with success or not
    Dwarf *dwarf;
    struct buf abbreviations; // patched
    Dwarf_Die root, type;
};

struct split_file {
    struct elf_file *elf; // NULL once all has been read
    const char *path;
    const struct notices *notices; // NULL once damage has been reported
    struct arena arena;
    VEC(struct stored_section *) all_sections;
    // The first section of each kind. gcc gives each type unit of a .dwo a section of its own.
    struct stored_section *sections[DWARF_SECTION_COUNT];
    struct map units, type_units; // by id and by signature
    struct map checked_tables;    // the end of each table of string offsets, by its start
};

// ---- Sections ----

static struct error *add_section(struct split_file *file, const struct section *section,
                                 bool read_now, struct stored_section **result) {
    struct stored_section *stored = *result = ARENA_NEW(&file->arena, struct stored_section);
    VEC_PUSH(&file->all_sections, stored);
    TRY(debug_section_init(file->elf, section, &stored->source));
    if (!read_now && !stored->source.compression)
        return NULL;
    TRY(debug_section_allocate(&stored->source, &stored->copy));
    return debug_section_read(file->elf, &stored->source, stored->copy);
}

// Empty unless all of the part could be read.
static struct slice read_part(const struct split_file *file, const struct stored_section *section,
                              struct contribution part) {
    if (!section || part.offset > section->source.size ||
        part.size > section->source.size - part.offset)
        return (struct slice){0};
    if (section->copy)
        return (struct slice){section->copy + part.offset, part.size};
    return elf_file_view(file->elf, section->source.section->header.sh_offset + part.offset,
                         part.size);
}

// NULL unless a string starts at the offset.
static const char *string_starting_at(struct slice strings, uint64_t offset) {
    const char *text = string_table_at(strings, offset);
    return text && (!offset || !text[-1]) ? text : NULL;
}

static bool lists_whole_strings(const struct unit_header *header, struct slice table,
                                struct slice strings) {
    struct cursor offsets = cursor_over(table.data, table.length);
    if (header->version >= 5) {
        cursor_bytes(&offsets, header->offset_size == 4 ? 0 : 4);
        uint64_t length = cursor_unsigned(&offsets, header->offset_size);
        if (length != cursor_left(&offsets) || cursor_unsigned(&offsets, 4) != header->version)
            return false;
    }
    AUTO(map_deinit) struct map seen = {0};
    while (cursor_left(&offsets)) {
        uint64_t offset = cursor_unsigned(&offsets, header->offset_size);
        const char *text = offsets.failed ? NULL : string_starting_at(strings, offset);
        // No string is listed twice. Where bytes were wiped, one offset or the empty string is.
        uint64_t key = text && *text ? offset : UINT64_MAX;
        if (!text || map_get(&seen, key))
            return false;
        map_put(&seen, key, &seen);
    }
    return true;
}

static struct error *add_strings(struct split_file *file, const struct unit_header *header,
                                 struct dwarf_sections *sections) {
    const struct stored_section *stored = file->sections[DWARF_STR];
    struct slice strings = sections->bytes[DWARF_STR] =
        read_part(file, stored, (struct contribution){0, stored ? stored->source.size : 0});
    // The type units of one source file all share its table, which is checked once.
    struct slice table = sections->bytes[DWARF_STR_OFFSETS];
    if (!table.length ||
        map_get(&file->checked_tables, (uintptr_t)table.data) == table.data + table.length)
        return NULL;
    if (!lists_whole_strings(header, table, strings))
        return error_create("its strings are damaged");
    map_put(&file->checked_tables, (uintptr_t)table.data, (void *)(table.data + table.length));
    return NULL;
}

// ---- Units ----

// Gives the unit's header and all its sections but the strings.
static struct error *read_unit(const struct split_file *file, const struct split_unit *unit,
                               struct unit_header *header, struct dwarf_sections *sections) {
    *header = (struct unit_header){0};
    *sections = (struct dwarf_sections){0};
    if (file->elf && elf_file_changed(file->elf))
        return error_create("it was written to after it was opened");
    for (enum dwarf_section kind = 0; kind < DWARF_SECTION_COUNT; kind++) {
        const struct stored_section *section =
            kind == unit->kind ? unit->holder : file->sections[kind];
        sections->bytes[kind] = read_part(file, section, unit->parts[kind]);
        if (sections->bytes[kind].length != unit->parts[kind].size)
            return error_create("a part of a unit is missing");
    }
    TRY(unit_header_read(sections->bytes[unit->kind], unit->kind == DWARF_TYPES, header));
    sections->bytes[unit->kind].length = header->size;
    return NULL;
}

static struct error *find_root(Dwarf *dwarf, Dwarf_Die *root) {
    Dwarf_CU *unit;
    if (dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, root, NULL) != 0 || !root->addr)
        return error_create("a unit has no entries");
    return NULL;
}

// Finds where in a compile unit its id is: in the header, or before DWARF 5 in an attribute.
static struct error *find_id(const struct unit_header *header,
                             const struct dwarf_sections *sections, size_t *offset, uint64_t *id) {
    const char *start = sections->bytes[DWARF_INFO].data;
    if (header->type == DW_UT_split_compile) {
        *offset = header->root - sizeof *id;
        *id = header->id;
        return NULL;
    }
    AUTO(dwarf_handle_closep) Dwarf *dwarf = NULL;
    TRY(dwarf_handle_open(sections, NULL, &dwarf));
    Dwarf_Die root;
    TRY(find_root(dwarf, &root));
    Dwarf_Attribute attribute;
    if (header->version >= 5 || !dwarf_attr(&root, DW_AT_GNU_dwo_id, &attribute) ||
        attribute.form != DW_FORM_data8 || dwarf_formudata(&attribute, id) != 0)
        return error_create("a unit has no id");
    *offset = (const char *)attribute.valp - start;
    return NULL;
}

size_t split_file_unit_count(const struct split_file *file) {
    return file->units.count;
}

bool split_file_has_unit(const struct split_file *file, uint64_t id) {
    return map_get(&file->units, id) != NULL;
}

struct error *split_file_open_unit(struct split_file *file, const struct skeleton *skeleton,
                                   Dwarf_Die *root) {
    struct split_unit *unit = map_get(&file->units, skeleton->id);
    if (unit->tried) // and so patched with another skeleton's address
        return error_create("two parts of the program claim the same unit");
    unit->tried = true;

    struct unit_header header;
    struct dwarf_sections sections;
    TRY(read_unit(file, unit, &header, &sections));
    size_t id_offset = 0;
    uint64_t id = 0;
    TRY(find_id(&header, &sections, &id_offset, &id));
    if (id != skeleton->id)
        return error_create("its index leads to the wrong unit");
    TRY(add_strings(file, &header, &sections));
    struct slice *info = &sections.bytes[DWARF_INFO];
    if (!unit->holder->copy)
        info->data = arena_copy(&file->arena, info->data, info->length);
    TRY(dwarf_patch_split_unit((char *)info->data, &header, id_offset, sections.bytes[DWARF_ABBREV],
                               skeleton->base_address, &unit->abbreviations));
    sections.bytes[DWARF_ABBREV] = buf_slice(&unit->abbreviations);
    sections.bytes[DWARF_ADDR] = skeleton->addresses;
    sections.bytes[DWARF_RANGES] = skeleton->ranges;
    TRY(dwarf_handle_open(&sections, file, &unit->dwarf));
    TRY(find_root(unit->dwarf, &unit->root));
    TRY(split_check_unit(&unit->root, *info));
    *root = unit->root;
    return NULL;
}

static struct error *open_type_unit(struct split_file *file, struct split_unit *unit,
                                    uint64_t signature) {
    struct unit_header header;
    struct dwarf_sections sections;
    TRY(read_unit(file, unit, &header, &sections));
    if (header.id != signature || header.type_offset < header.root ||
        header.type_offset >= header.size)
        return error_create("a type unit's header is damaged");
    TRY(add_strings(file, &header, &sections));
    TRY(dwarf_handle_open(&sections, file, &unit->dwarf));
    __auto_type entry_at = unit->kind == DWARF_TYPES ? dwarf_offdie_types : dwarf_offdie;
    if (!entry_at(unit->dwarf, header.root, &unit->root))
        return error_create("a type unit has no entries");
    TRY(split_check_unit(&unit->root, sections.bytes[unit->kind]));
    entry_at(unit->dwarf, header.type_offset, &unit->type);
    return NULL;
}

// NULL if the file has none with that signature, or if it is damaged.
static struct split_unit *type_unit(struct split_file *file, uint64_t signature) {
    struct split_unit *unit = map_get(&file->type_units, signature);
    if (unit && !unit->tried) {
        unit->tried = true;
        AUTO(error_destroyp) struct error *error = open_type_unit(file, unit, signature);
        if (error)
            notice(TAKE(file->notices), NOTICE_ERROR,
                   "%s is damaged, so some types are unknown: %s", file->path,
                   error_message(error));
    }
    return unit && unit->type.addr ? unit : NULL;
}

bool split_file_find_type(Dwarf *from, uint64_t signature, Dwarf_Die *type) {
    struct split_file *file = dwarf_handle_owner(from);
    const struct split_unit *unit = file ? type_unit(file, signature) : NULL;
    if (unit)
        *type = unit->type;
    return unit != NULL;
}

void split_file_visit_type_units(struct split_file *file,
                                 void (*visit)(void *context, Dwarf_Die *root), void *context) {
    MAP_FOREACH (slot, &file->type_units) {
        struct split_unit *unit = type_unit(file, slot->key);
        if (unit)
            visit(context, &unit->root);
    }
}

// ---- A .dwo file, whose units share each of the other sections ----

static struct error *list_units(struct split_file *file, const struct stored_section *holder,
                                enum dwarf_section kind) {
    struct split_unit unit = {holder, .kind = kind};
    for (enum dwarf_section other = 0; other < DWARF_SECTION_COUNT; other++)
        if (file->sections[other] && other != DWARF_INFO && other != DWARF_TYPES)
            unit.parts[other].size = file->sections[other]->source.size;

    struct unit_header header;
    for (uint64_t offset = 0; offset < holder->source.size; offset += header.size) {
        unit.parts[kind] = (struct contribution){offset, holder->source.size - offset};
        struct dwarf_sections sections;
        TRY(read_unit(file, &unit, &header, &sections));
        bool is_type = header.type == DW_UT_type || header.type == DW_UT_split_type;
        if (!is_type)
            TRY(find_id(&header, &sections, &(size_t){0}, &header.id));
        map_put(is_type ? &file->type_units : &file->units, header.id,
                arena_copy(&file->arena, &unit, sizeof unit));
    }
    return NULL;
}

static enum dwarf_section kind_of(const struct section *section) {
    return dwarf_section_named(debug_section_name(section), ".dwo");
}

static struct error *read_object(struct split_file *file) {
    VEC_FOREACH (stored, &file->all_sections) {
        enum dwarf_section kind = kind_of((*stored)->source.section);
        if (kind == DWARF_INFO || kind == DWARF_TYPES)
            TRY(list_units(file, *stored, kind));
    }
    elf_file_destroy(TAKE(file->elf));
    return NULL;
}

// ---- A package, whose indexes say which part of each section is a unit's ----

static enum dwarf_section column_section(unsigned version, uint64_t column) {
    enum {
        GNU_SECT_TYPES = 2
    };
    switch (column) {
    case DW_SECT_INFO:
        return DWARF_INFO;
    case GNU_SECT_TYPES:
        return DWARF_TYPES;
    case DW_SECT_ABBREV:
        return DWARF_ABBREV;
    case DW_SECT_LINE:
        return DWARF_LINE;
    case DW_SECT_LOCLISTS:
        return version >= 5 ? DWARF_LOCLISTS : DWARF_LOC;
    case DW_SECT_STR_OFFSETS:
        return DWARF_STR_OFFSETS;
    case DW_SECT_RNGLISTS:
        return version >= 5 ? DWARF_RNGLISTS : DWARF_SECTION_COUNT;
    default:
        return DWARF_SECTION_COUNT;
    }
}

// The index is a hash table of ids, a parallel table of row numbers, a row that names the columns,
// and then two tables with a row for each unit: of offsets, and of sizes.
static struct error *read_index(struct split_file *file, const struct section *section,
                                struct map *units) {
    struct stored_section *stored;
    TRY(add_section(file, section, true, &stored));
    struct cursor index = cursor_over(stored->copy, stored->source.size);
    unsigned version = cursor_unsigned(&index, 4);
    uint64_t columns = cursor_unsigned(&index, 4), rows = cursor_unsigned(&index, 4);
    uint64_t slots = cursor_unsigned(&index, 4);
    if ((version != 2 && version != 5) || columns > MOST_COLUMNS)
        return error_create("%s is damaged or of an unknown version", section->name);
    const uint64_t *ids = cursor_bytes(&index, slots * sizeof *ids);
    const uint32_t *row_numbers = cursor_bytes(&index, slots * sizeof(uint32_t));
    const uint32_t *column_names = cursor_bytes(&index, columns * sizeof(uint32_t));
    const uint32_t *offsets = cursor_bytes(&index, rows * columns * sizeof(uint32_t));
    const uint32_t *sizes = cursor_bytes(&index, rows * columns * sizeof(uint32_t));
    if (!rows)
        return NULL;
    TRY(cursor_check(&index, section->name));

    for (uint64_t slot = 0; slot < slots; slot++) {
        if (!row_numbers[slot])
            continue;
        if (row_numbers[slot] > rows)
            return error_create("%s is damaged", section->name);
        struct split_unit *unit = ARENA_NEW(&file->arena, struct split_unit);
        for (uint64_t column = 0; column < columns; column++) {
            enum dwarf_section kind = column_section(version, column_names[column]);
            uint64_t cell = (row_numbers[slot] - 1) * columns + column;
            if (kind != DWARF_SECTION_COUNT)
                unit->parts[kind] = (struct contribution){offsets[cell], sizes[cell]};
        }
        unit->kind = units == &file->type_units && version < 5 ? DWARF_TYPES : DWARF_INFO;
        unit->holder = file->sections[unit->kind];
        map_put(units, ids[slot], unit);
    }
    return NULL;
}

// ---- Opening ----

static const struct section *find_index(const struct elf_file *elf, const char *name) {
    VEC_FOREACH (section, &elf->sections)
        if (text_equal(debug_section_name(section) ?: "", name))
            return section;
    return NULL;
}

struct error *split_file_open(int fd, const char *path, const struct notices *notices,
                              struct split_file **result) {
    AUTO(split_file_destroyp) struct split_file *file = NEW(struct split_file);
    TRY(elf_file_open(fd, path, &file->elf));
    file->path = arena_string(&file->arena, path);
    file->notices = notices;
    const struct section *unit_index = find_index(file->elf, "cu_index");
    const struct section *type_index = find_index(file->elf, "tu_index");
    uint64_t total = 0;
    VEC_FOREACH (section, &file->elf->sections) {
        enum dwarf_section kind = kind_of(section);
        if (kind == DWARF_SECTION_COUNT)
            continue;
        if ((total += MIN(section->header.sh_size, file->elf->size)) > file->elf->size)
            return error_create("%s is cut short or damaged", path);
        struct stored_section *stored;
        TRY(error_wrap(add_section(file, section, !unit_index || kind == DWARF_ABBREV, &stored),
                       "%s", path));
        file->sections[kind] = file->sections[kind] ?: stored;
    }
    if (!file->sections[DWARF_INFO])
        return error_create("%s is damaged, or holds no split DWARF", path);
    struct error *error =
        unit_index ? read_index(file, unit_index, &file->units) : read_object(file);
    if (!error && unit_index && type_index)
        error = read_index(file, type_index, &file->type_units);
    TRY(error_wrap(error, "%s is damaged", path));
    *result = TAKE(file);
    return NULL;
}

static void close_units(struct map *units) {
    MAP_FOREACH (slot, units) {
        struct split_unit *unit = slot->value;
        dwarf_handle_close(unit->dwarf);
        buf_deinit(&unit->abbreviations);
    }
    map_deinit(units);
}

void split_file_destroy(struct split_file *file) {
    if (!file)
        return;
    close_units(&file->units);
    close_units(&file->type_units);
    map_deinit(&file->checked_tables);
    VEC_FOREACH (stored, &file->all_sections)
        free((*stored)->copy);
    vec_deinit(&file->all_sections);
    arena_deinit(&file->arena);
    elf_file_destroy(file->elf);
    free(file);
}
