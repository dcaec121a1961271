// A file's DWARF sections in memory, decompressed, with libdw opened on them.
#pragma once

#include "elf/dwarf_handle.h"
#include "elf/elf_file.h"

struct debug_image {
    char *copies[DWARF_SECTION_COUNT]; // NULL for a section that is absent, or is read in place
    struct buf abbreviations;          // used instead of the file's, if those had to be rewritten
    Dwarf *dwarf;
};

bool debug_image_is_in(const struct elf_file *file);

// The file must outlive the image. On failure the image is left empty.
MUST_USE struct error *debug_image_init(const struct elf_file *file, struct debug_image *image);
void debug_image_deinit(struct debug_image *image);
