#include "elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "arch/arch.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/order.h"
#include "base/sort.h"

// How to find the caller's frame at the first instruction of an unwind range. It shows whether the
// range starts a function, or the middle of one.
struct first_row {
    uint64_t frame_register, frame_offset;
    bool unusual;
};

// What the entries that share a CIE have in common.
struct common_entry {
    unsigned encoding;
    bool augmented;
    uint64_t return_register;
    uint64_t data_alignment; // the unit of the offsets that are called factored
    struct first_row row;
};

struct reader {
    const unsigned char *identity;
    Elf_Data data;
    uint64_t address;
    struct map common_entries; // by offset
    struct arena arena;
};

// `base` is the address of the cursor's first byte.
static uint64_t read_pointer(struct cursor *cursor, unsigned encoding, uint64_t base) {
    uint64_t origin = (encoding & 0x70) == DW_EH_PE_pcrel ? base + cursor->at : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return origin + cursor_unsigned(cursor, 8);
    case DW_EH_PE_udata4:
        return origin + cursor_unsigned(cursor, 4);
    case DW_EH_PE_sdata4:
        return origin + cursor_signed(cursor, 4);
    case DW_EH_PE_udata2:
        return origin + cursor_unsigned(cursor, 2);
    case DW_EH_PE_sdata2:
        return origin + cursor_signed(cursor, 2);
    case DW_EH_PE_uleb128:
        return origin + cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return origin + cursor_sleb128(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

// Runs one call frame instruction. Returns false once the rules for the first address are complete.
static bool run_instruction(struct cursor *cursor, const struct common_entry *common,
                            struct first_row *row) {
    unsigned opcode = cursor_unsigned(cursor, 1);
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case DW_CFA_advance_loc:
        return opcode == DW_CFA_advance_loc;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
    case DW_CFA_set_loc:
        return false;
    case DW_CFA_def_cfa:
        row->frame_register = cursor_uleb128(cursor);
        row->frame_offset = cursor_uleb128(cursor);
        return true;
    case DW_CFA_def_cfa_sf:
        row->frame_register = cursor_uleb128(cursor);
        row->frame_offset = cursor_sleb128(cursor) * common->data_alignment;
        return true;
    case DW_CFA_def_cfa_offset_sf:
        row->frame_offset = cursor_sleb128(cursor) * common->data_alignment;
        return true;
    case DW_CFA_def_cfa_register:
        row->frame_register = cursor_uleb128(cursor);
        return true;
    case DW_CFA_def_cfa_offset:
        row->frame_offset = cursor_uleb128(cursor);
        return true;
    case DW_CFA_undefined:
        row->unusual |= cursor_uleb128(cursor) == common->return_register;
        return true;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        cursor_uleb128(cursor);
        cursor_uleb128(cursor);
        return true;
    case DW_CFA_offset:
    case DW_CFA_restore_extended:
    case DW_CFA_same_value:
    case DW_CFA_GNU_args_size:
        cursor_uleb128(cursor);
        return true;
    case DW_CFA_nop:
    case DW_CFA_restore:
    case DW_CFA_remember_state:
        return true;
    default:
        row->unusual = true;
        return false;
    }
}

static struct first_row run_first_row(struct cursor cursor, const struct common_entry *common) {
    struct first_row row = common->row;
    while (cursor_left(&cursor) && run_instruction(&cursor, common, &row))
        ;
    return row;
}

static struct common_entry read_common_entry(const Dwarf_CIE *cie) {
    struct common_entry common = {
        .augmented = cie->augmentation[0] == 'z',
        .return_register = cie->return_address_register,
        .data_alignment = cie->data_alignment_factor,
    };
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            common.encoding = cursor_unsigned(&data, 1);
        else if (*letter == 'L')
            cursor_bytes(&data, 1);
        else if (*letter == 'P')
            read_pointer(&data, cursor_unsigned(&data, 1), 0);
    }
    if (cie->initial_instructions < cie->initial_instructions_end) {
        size_t size = cie->initial_instructions_end - cie->initial_instructions;
        common.row = run_first_row(cursor_over(cie->initial_instructions, size), &common);
    }
    return common;
}

static bool read_range(const struct reader *reader, const Dwarf_FDE *fde,
                       struct unwind_range *range) {
    const struct common_entry *common = map_get(&reader->common_entries, fde->CIE_pointer);
    if (!common || fde->start > fde->end)
        return false;
    struct cursor cursor = cursor_over(fde->start, fde->end - fde->start);
    uint64_t base = reader->address + (fde->start - (const uint8_t *)reader->data.d_buf);
    range->start = read_pointer(&cursor, common->encoding, base);
    range->end = range->start + read_pointer(&cursor, common->encoding & 0x0f, 0);
    if (common->augmented)
        cursor_bytes(&cursor, cursor_uleb128(&cursor));
    struct first_row row = run_first_row(cursor, common);
    range->entry =
        !row.unusual && row.frame_register == DWARF_SP && row.frame_offset == RETURN_ADDRESS_SIZE;
    return !cursor.failed && range->start < range->end;
}

static struct slice find_section(const struct elf_file *file, uint64_t *address) {
    const struct section *section = elf_file_section(file, ".eh_frame");
    if (section) {
        *address = section->header.sh_addr;
        return elf_file_section_view(file, section);
    }
    const GElf_Phdr *index = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!index)
        return (struct slice){0};
    struct slice bytes = elf_file_bytes(file, index->p_vaddr);
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    cursor_seek(&cursor, 1);
    unsigned encoding = cursor_unsigned(&cursor, 1);
    cursor_seek(&cursor, 4);
    *address = read_pointer(&cursor, encoding, index->p_vaddr);
    return cursor.failed ? (struct slice){0} : elf_file_bytes(file, *address);
}

static int compare_ranges(const void *left, const void *right) {
    const struct unwind_range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void eh_frame_read(const struct elf_file *file, unwind_ranges *ranges) {
    struct reader reader = {.identity = (const unsigned char *)elf_getident(file->elf, NULL)};
    struct slice bytes = find_section(file, &reader.address);
    if (!bytes.length || !reader.identity)
        return;
    reader.data = (Elf_Data){.d_buf = (void *)bytes.data, .d_size = bytes.length};

    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(reader.identity, &reader.data, true, offset, &next, &entry) == 0;
         offset = next) {
        struct unwind_range range = {.previous = ranges->count ? VEC_LAST(ranges).start : 0};
        if (dwarf_cfi_cie_p(&entry)) {
            struct common_entry common = read_common_entry(&entry.cie);
            map_put(&reader.common_entries, offset,
                    arena_copy(&reader.arena, &common, sizeof common));
        } else if (read_range(&reader, &entry.fde, &range) && elf_file_is_code(file, range.start) &&
                   !elf_file_is_plt(file, range.start)) {
            VEC_PUSH(ranges, range);
        }
    }
    map_deinit(&reader.common_entries);
    arena_deinit(&reader.arena);
    VEC_SORT_BY(ranges, start);
}

const struct unwind_range *eh_frame_find(const unwind_ranges *ranges, uint64_t address) {
    struct unwind_range key = {.start = address};
    return ranges->count ? bsearch(&key, ranges->items, ranges->count, sizeof key, compare_ranges)
                         : NULL;
}
