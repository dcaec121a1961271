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
// The whole section, decompressed, and a NUL. The caller frees `*copy`, also on failure.
MUST_USE struct error *debug_section_copy(const struct elf_file *file,
                                          const struct debug_section *debug, char **copy);
