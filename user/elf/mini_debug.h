// The symbols that Fedora and its relatives leave in a stripped file, as a small ELF file
// compressed with xz in the section .gnu_debugdata.
#pragma once

#include "elf/elf_file.h"

// NULL if there is none or it is damaged.
struct elf_file *mini_debug_open(const struct elf_file *binary);
