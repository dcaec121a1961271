// A file's functions, put together from its symbols and unwind ranges.
#pragma once

#include "elf/symbols.h"

struct function_span {
    struct address_range range;
    uint64_t reach; // the highest end of this span and all before it
    const struct function *function;
};

struct functions {
    VEC(struct function) all;        // by address
    VEC(struct function_span) spans; // every range of every function, by address
    struct arena arena;
};

// `symbols` are sorted, and outlive the functions.
void functions_init(struct symbols *symbols, const unwind_ranges *unwind, const struct go_table *go,
                    struct functions *functions);
void functions_deinit(struct functions *functions);

// The function that holds the address, or NULL. Where several do, the one that starts last.
const struct function *functions_at(const struct functions *functions, uint64_t address);
