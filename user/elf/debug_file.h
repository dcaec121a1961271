// Finds the files that hold what was stripped from a binary.
#pragma once

#include "elf/elf_file.h"
#include "elf/object.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_file {
    struct elf_file *file; // NULL if none was found; the caller destroys it
    // True if whoever can write this file could also write the binary. Otherwise, as for any file
    // in the cache, its symbols may only name functions whose addresses the binary itself confirms:
    // a false address would put a breakpoint inside an instruction.
    bool trusted;
};

// The separate debug file, by build id, by debuglink, or from the cache or a debuginfod server.
struct debug_file debug_file_find(const struct elf_file *binary, const struct debug_search *search);
// Appends a clause that says where debug_file_find() looked in vain.
void debug_file_add_places(struct buf *out, const struct elf_file *binary,
                           const struct debug_search *search);
// Whether dwz moved some of `holder`'s DWARF into a file that it shares with others.
bool debug_file_needs_shared(const struct elf_file *holder);
// That file; or NULL, after a notice.
struct elf_file *debug_file_find_shared(const struct elf_file *holder,
                                        const struct debug_search *search);
