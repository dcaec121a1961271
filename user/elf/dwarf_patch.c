#include "elf/dwarf_patch.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/map.h"

enum {
    ID_SIZE = sizeof(uint64_t),
};

struct error *unit_header_read(struct slice bytes, bool in_types, struct unit_header *header) {
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    *header = (struct unit_header){.offset_size = 4, .type = in_types ? DW_UT_type : DW_UT_compile};
    uint64_t length = cursor_unsigned(&cursor, 4);
    if (length == DWARF3_LENGTH_64_BIT) {
        header->offset_size = 8;
        length = cursor_unsigned(&cursor, 8);
    }
    if (length > cursor_left(&cursor))
        return error_create("a unit is cut short");
    header->size = cursor.size = cursor.at + length;
    header->version = cursor_unsigned(&cursor, 2);
    if (header->version < 2 || header->version > 5)
        return error_create("a unit has the unknown DWARF version %u", header->version);

    unsigned address_size = 0;
    if (header->version >= 5) {
        header->type = cursor_unsigned(&cursor, 1);
        address_size = cursor_unsigned(&cursor, 1);
    }
    header->abbreviations_field = cursor.at;
    header->abbreviations = cursor_unsigned(&cursor, header->offset_size);
    if (header->version < 5)
        address_size = cursor_unsigned(&cursor, 1);
    if (header->type != DW_UT_compile && header->type != DW_UT_partial)
        header->id = cursor_unsigned(&cursor, ID_SIZE);
    if (header->type == DW_UT_type || header->type == DW_UT_split_type)
        header->type_offset = cursor_unsigned(&cursor, header->offset_size);
    header->root = cursor.at;
    TRY(cursor_check(&cursor, "a unit's header"));
    return address_size == sizeof(uint64_t) ? NULL : error_create("a unit's header is damaged");
}

static void add_uleb128(struct buf *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        buf_add_char(out, (char)(number | 0x80));
    buf_add_char(out, (char)number);
}

static void add_attribute(struct buf *out, uint64_t name, uint64_t form) {
    add_uleb128(out, name);
    add_uleb128(out, form);
}

// The copying of one unit's table of abbreviations.
struct table_copy {
    const struct unit_header *unit;
    uint64_t root_code; // of a split unit's first entry, which gains a DW_AT_low_pc; or 0
    struct buf *out;

    bool refers_to_other_units;
};

static void copy_attributes(struct table_copy *copy, struct cursor *table, bool is_root) {
    if (is_root && copy->unit->version >= 5)
        add_attribute(copy->out, DW_AT_low_pc, DW_FORM_addr);
    uint64_t supplementary = copy->unit->offset_size == 4 ? DW_FORM_ref_sup4 : DW_FORM_ref_sup8;
    uint64_t name, form;
    do {
        size_t start = table->at;
        name = cursor_uleb128(table);
        form = cursor_uleb128(table);
        if (form == DW_FORM_implicit_const)
            cursor_sleb128(table);
        copy->refers_to_other_units |= form == DW_FORM_ref_addr;
        if (form == supplementary) {
            add_attribute(copy->out, name, DW_FORM_GNU_ref_alt);
        } else if (is_root && name == DW_AT_GNU_dwo_id) {
            add_attribute(copy->out, DW_AT_low_pc, DW_FORM_addr);
            // Only if it sees an id does libdw expect the location lists of a .dwo file. An
            // implicit constant takes no room in the entry.
            add_attribute(copy->out, DW_AT_GNU_dwo_id, DW_FORM_implicit_const);
            buf_add_char(copy->out, 1);
        } else {
            buf_add(copy->out, table->data + start, table->at - start);
        }
    } while (name || form);
}

// Appends the unit's table to `copy->out`, and points the unit at it.
static struct error *copy_table(struct table_copy *copy, struct slice abbreviations, char *unit) {
    uint64_t offset = copy->out->length;
    memcpy(unit + copy->unit->abbreviations_field, &offset, copy->unit->offset_size);

    struct cursor table = cursor_over(abbreviations.data, abbreviations.length);
    cursor_seek(&table, copy->unit->abbreviations);
    for (uint64_t code; (code = cursor_uleb128(&table));) {
        add_uleb128(copy->out, code);
        add_uleb128(copy->out, cursor_uleb128(&table));            // the tag
        buf_add_char(copy->out, (char)cursor_unsigned(&table, 1)); // whether it has children
        copy_attributes(copy, &table, code == copy->root_code);
    }
    buf_add_char(copy->out, 0);
    return cursor_check(&table, "the abbreviations");
}

struct error *dwarf_patch_split_unit(char *unit, const struct unit_header *header, size_t id_offset,
                                     struct slice abbreviations, uint64_t base_address,
                                     struct buf *patched) {
    struct cursor root = cursor_over(unit + header->root, header->size - header->root);
    struct table_copy copy = {header, cursor_uleb128(&root), .out = patched};
    TRY(copy_table(&copy, abbreviations, unit));
    if (copy.refers_to_other_units)
        return error_create("a split unit refers to entries of other units");
    if (header->version >= 5) {
        // The header of a plain unit has no id. So the first entry starts where the id was, and the
        // freed bytes follow its code, as the first attribute.
        unit[header->abbreviations_field - 2] = DW_UT_compile;
        memmove(unit + id_offset, unit + header->root, root.at);
        id_offset += root.at;
    }
    memcpy(unit + id_offset, &base_address, ID_SIZE);
    return NULL;
}

struct error *dwarf_patch_supplementary(char *info, size_t size, struct slice abbreviations,
                                        struct buf *patched) {
    AUTO(map_deinit) struct map copied = {0}; // by a table's old offset, one more than its new one
    struct unit_header header;
    for (char *unit = info; unit < info + size; unit += header.size) {
        TRY(unit_header_read((struct slice){unit, info + size - unit}, false, &header));
        uint64_t offset = (uintptr_t)map_get(&copied, header.abbreviations);
        if (offset--) {
            memcpy(unit + header.abbreviations_field, &offset, header.offset_size);
            continue;
        }
        // Real tables don't overlap, and a copy is at most half as large again.
        if (patched->length > 2 * abbreviations.length)
            return error_create("its tables of abbreviations overlap");
        map_put(&copied, header.abbreviations, (void *)(patched->length + 1));
        TRY(copy_table(&(struct table_copy){&header, .out = patched}, abbreviations, unit));
    }
    return NULL;
}
