// One DWARF section of a file, which may be compressed.
#pragma once

#include "elf/elf_file.h"

struct debug_section {
    const struct section *section;
    unsigned compression; // ELFCOMPRESS_*, or 0
    size_t header_size;   // of its compression header
    uint64_t size;        // when decompressed
};

// "info" for .debug_info and .zdebug_info. NULL for a section that is empty or is not DWARF.
const char *debug_section_name(const struct section *section);

// Reads only the compression header.
MUST_USE struct error *debug_section_init(const struct elf_file *file,
                                          const struct section *section,
                                          struct debug_section *debug);
// Room for the section and a NUL, which takes memory only as it is filled. The caller frees it.
MUST_USE struct error *debug_section_allocate(const struct debug_section *debug, char **copy);
// Puts the whole section there, decompressed.
MUST_USE struct error *debug_section_read(const struct elf_file *file,
                                          const struct debug_section *debug, char *copy);
