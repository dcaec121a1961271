// Rewrites DWARF in memory, from forms that libdw can't follow into equal ones that it can. No
// entry moves, so every reference between entries stays right.
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

struct unit_header {
    uint64_t size; // of the whole unit
    unsigned version;
    unsigned type;        // DW_UT_*. Before version 5, DW_UT_compile or DW_UT_type
    unsigned offset_size; // 4 or 8
    uint64_t id;          // a type unit's signature, or from version 5 a split unit's id; else 0
    uint64_t type_offset; // of a type unit's type
    uint64_t abbreviations;
    size_t abbreviations_field; // where in the header that offset is stored
    size_t root;                // the offset of the first entry
};

// Reads the header of the unit that `bytes` start with. `in_types` is for .debug_types.
MUST_USE struct error *unit_header_read(struct slice bytes, bool in_types,
                                        struct unit_header *header);

// Makes a split unit readable without its skeleton. libdw joins the two only if it opens the .dwo
// file itself. The one thing that can't be handed to it as a section is the base address of the
// unit's range and location lists, so that takes the place of the unit's id, as a DW_AT_low_pc.
// `id_offset` is where in the unit that id is. `unit` is changed in place, and `patched` becomes
// its new .debug_abbrev.
MUST_USE struct error *dwarf_patch_split_unit(char *unit, const struct unit_header *header,
                                              size_t id_offset, struct slice abbreviations,
                                              uint64_t base_address, struct buf *patched);

// Turns DWARF 5's references into a supplementary file, which `dwz -5` writes, into the GNU form.
// libdw 0.188 seeks their targets in the referring file, and finds other entries there.
// `info` is changed in place, and `patched` becomes the new .debug_abbrev.
MUST_USE struct error *dwarf_patch_supplementary(char *info, size_t size,
                                                 struct slice abbreviations, struct buf *patched);
