// A file's DWARF sections, copied into memory and decompressed, with libdw opened on them.
#pragma once

#include "elf/elf_file.h"
#include "elf/object.h"

struct debug_image {
    char *bytes;
    size_t size;
    struct buf abbreviations; // used instead of the file's, if those had to be rewritten
    Dwarf *dwarf;
};

bool debug_image_is_in(const struct elf_file *file);

// On failure the image is left empty.
MUST_USE struct error *debug_image_init(const struct elf_file *file,
                                        const struct debug_search *search,
                                        struct debug_image *image);
void debug_image_deinit(struct debug_image *image);
