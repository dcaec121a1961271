// How the registers at a probe relate to those at the function's entry or exit.
#pragma once

#include "arch/arch.h"

enum {
    HOLDER_CONSTANT = 0xfe // no register holds the value yet, but it is known
};

// A probe may lie after the first instruction, or before the `ret`, whose state it stands for.
// This says how to get that state from the registers at the probe. Wanted vector registers are
// always unchanged.
struct register_view {
    uint8_t holder[CPU_REGISTER_COUNT];   // which register has its value, or CPU_NO_REGISTER
    int32_t stack_offset;                 // the stack pointer is holder[CPU_SP] plus this
    int32_t constant[CPU_REGISTER_COUNT]; // for HOLDER_CONSTANT; to be extended with its sign
};

// The view of a probe that has not been moved.
static inline struct register_view register_view_unmoved(void) {
    struct register_view view = {.stack_offset = 0};
    for (unsigned i = 0; i < CPU_REGISTER_COUNT; i++)
        view.holder[i] = (uint8_t)i;
    return view;
}
