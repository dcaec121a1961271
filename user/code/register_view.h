// The machine's state at a probe, as the planner of code and the planner of values both see it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/shared.h"
#include "arch/x86_64/constants.h"

struct register_set {
    uint32_t general; // a bit for each `enum cpu_register`
    uint32_t narrow;  // those of `general` of which only the low 32 bits matter
    uint32_t spare;   // those that may be no argument at all, so can be lost if overwritten unread
    uint16_t vector;
    bool x87;
    bool constants; // the reader understands HOLDER_CONSTANT
    bool memory; // memory is read too, so no store outside the function's own frame may be passed
};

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

// base + index * scale + displacement, or the word at that address. With CPU_PC as the base, the
// displacement counts from the probed instruction's own address.
struct operand {
    uint8_t base, index, scale; // either register may be CPU_NO_REGISTER
    bool memory;
    int64_t displacement;
};
