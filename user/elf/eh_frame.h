// The stretches of code that a file's .eh_frame describes. Stripping leaves them in place.
#pragma once

#include "elf/elf_file.h"

struct unwind_range {
    uint64_t start, end;
    uint64_t previous; // the start of the one before it in the section, or 0
    bool entry;        // it starts as a called function does, with a return address on top
};

typedef VEC(struct unwind_range) unwind_ranges;

// Fills an empty list, by address. PLT stubs are left out.
void eh_frame_read(const struct elf_file *file, unwind_ranges *ranges);
// The range that starts at `address`, or NULL.
const struct unwind_range *eh_frame_find(const unwind_ranges *ranges, uint64_t address);
