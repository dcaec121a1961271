// Reading the general registers of x86-64.
#pragma once

#include "bpf/program.bpf.h"

// One at a time: the compiler would otherwise spill them all to the stack.
#define COPY(name, field) (((volatile __u64 *)to)[name] = *(volatile __u64 *)&from->field)

// Those up to CPU_SP, which are all that most sites want.
static __always_inline void copy_first_registers(const struct pt_regs *from, __u64 *to) {
    COPY(CPU_RAX, ax);
    COPY(CPU_RDI, di);
    COPY(CPU_RSI, si);
    COPY(CPU_RDX, dx);
    COPY(CPU_RCX, cx);
    COPY(CPU_R8, r8);
    COPY(CPU_R9, r9);
    COPY(CPU_RSP, sp);
}

static __always_inline void copy_other_registers(const struct pt_regs *from, __u64 *to) {
    COPY(CPU_RBX, bx);
    COPY(CPU_R10, r10);
    COPY(CPU_R11, r11);
    COPY(CPU_RBP, bp);
    COPY(CPU_R12, r12);
    COPY(CPU_R13, r13);
    COPY(CPU_R14, r14);
    COPY(CPU_R15, r15);
    COPY(CPU_RIP, ip);
}

#undef COPY

static __always_inline void copy_registers(const struct pt_regs *from, __u64 *to) {
    copy_first_registers(from, to);
    copy_other_registers(from, to);
}

// Whether a conditional jump with this condition code is taken.
static __always_inline bool condition_holds(const struct pt_regs *registers, __u8 condition) {
    __u64 flags = registers->flags;
    __u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    __u64 overflow = flags >> 11 & 1, less = sign ^ overflow;
    // Codes come in pairs, of which the odd one is the opposite.
    __u64 holding = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                    parity << 5 | less << 6 | (less | zero) << 7;
    return (holding >> (condition >> 1 & 7) ^ condition) & 1;
}
