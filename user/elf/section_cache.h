// Decompressed sections that are in use. The planner and the unwinder each open a file for
// themselves, on their own threads, and the later one finds here what the earlier has read.
#pragma once

#include "elf/elf_file.h"

// NULL if nobody has it. The copy must not be written to, and must be released.
char *section_cache_find(const struct elf_file *file, const struct section *section);
// Lets others find a whole copy, which from now on must not be written to.
void section_cache_offer(const struct elf_file *file, const struct section *section, char *copy);
// Frees a copy, offered or not, unless another still has it.
void section_cache_release(char *copy);
