// A file's DWARF sections in memory, decompressed, with libdw opened on them.
#pragma once

#include "elf/debug_section.h"
#include "elf/dwarf_handle.h"

struct debug_image {
    char *copies[DWARF_SECTION_COUNT]; // NULL for a section that is absent, or is read in place
    struct buf abbreviations;          // used instead of the file's, if those had to be rewritten
    const struct elf_file *file;
    struct debug_section unread_lines; // zeros unless .debug_line has yet to be decompressed
    Dwarf *dwarf;
};

bool debug_image_is_in(const struct elf_file *file);

// The file must outlive the image. On failure the image is left empty.
MUST_USE struct error *debug_image_init(const struct elf_file *file, struct debug_image *image);
void debug_image_deinit(struct debug_image *image);

// Until this is called, libdw must not be asked about lines or source files.
MUST_USE struct error *debug_image_read_lines(struct debug_image *image);
