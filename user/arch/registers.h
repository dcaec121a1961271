// Sets of registers, operands, and DWARF's numbers for registers. A register is an
// `enum cpu_register` unless it is said to be DWARF's.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/x86_64/constants.h"
#include "bpf/shared.h"

struct register_set {
    uint32_t general; // a bit for each `enum cpu_register`
    uint32_t narrow;  // those of `general` of which only the low 32 bits matter
    uint32_t spare;   // those that may be no argument at all, so can be lost if overwritten unread
    uint16_t vector;
    bool float_stack; // the top of the stack of floating-point registers
    bool constants;   // the reader understands HOLDER_CONSTANT
    bool memory; // memory is read too, so no store outside the function's own frame may be passed
};

struct register_list {
    const uint8_t *items;
    unsigned count;
};

// 0 for the program counter and for CPU_NO_REGISTER.
static inline uint32_t register_bit(unsigned reg) {
    return reg < CPU_PC ? 1U << reg : 0;
}

static inline uint32_t register_list_bits(struct register_list list) {
    uint32_t bits = 0;
    for (unsigned i = 0; i < list.count; i++)
        bits |= register_bit(list.items[i]);
    return bits;
}

// Where a vector register lies in `struct vector_registers`.
static inline unsigned vector_register_offset(unsigned number) {
    return offsetof(struct vector_registers, vectors) + CPU_VECTOR_SIZE * number;
}

// base + index * scale + displacement, or the word at that address. With CPU_PC as the base, the
// displacement counts from the probed instruction's own address.
struct operand {
    uint8_t base, index, scale; // either register may be CPU_NO_REGISTER
    bool memory;
    int64_t displacement;
};

// CPU_NO_REGISTER unless it is a general register or the program counter.
unsigned arch_register_of_dwarf(unsigned dwarf);
