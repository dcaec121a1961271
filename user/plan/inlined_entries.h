// Where control enters an inlined copy of a function, so that a probe counts each entry once.
#pragma once

#include "code/code.h"
#include "debuginfo/debug_info.h"

struct inlined_entry {
    uint64_t address;  // of the probe,
    uint8_t condition; // which on a branch counts only if this holds; or CONDITION_ALWAYS
    uint64_t start;    // the copy's first instruction, which comes next, with the same registers
    // The copy's own loops may come back to that address. A hit of one of these says so.
    VEC(struct probe_point) loops;
};

struct inlined_entries {
    VEC(struct inlined_entry) all;
    bool uncertain; // the code does not show that each entry passes exactly one of them
};

void inlined_entries_deinit(struct inlined_entries *entries);
// `entries` starts as all zeros. It stays empty if the code around the copy is not understood.
void inlined_entries_find(struct code *code, struct object *object, struct debug_info *info,
                          const struct inlined_copy *copy, struct inlined_entries *entries);
