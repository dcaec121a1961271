// A file's DWARF, copied and decompressed into an ELF image in memory. libdw is given only that, as
// it can't read zstd before 0.189 and would open whatever path a .gnu_debugaltlink names.
#pragma once

#include "elf/elf_file.h"
#include "elf/object.h"

struct debug_image {
    char *bytes;
    size_t size;
    Elf *elf;
    Dwarf *dwarf;
};

bool debug_image_is_in(const struct elf_file *file);

// On failure the image is left empty.
MUST_USE struct error *debug_image_init(const struct elf_file *file,
                                        const struct debug_search *search,
                                        struct debug_image *image);
void debug_image_deinit(struct debug_image *image);
