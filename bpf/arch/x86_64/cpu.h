// The registers of x86-64, as events carry them.
#pragma once

// An event carries a prefix of this list, so those most often wanted come first.
enum cpu_register {
    CPU_RAX,
    CPU_RDI,
    CPU_RSI,
    CPU_RDX,
    CPU_RCX,
    CPU_R8,
    CPU_R9,
    CPU_RSP,
    CPU_RBX,
    CPU_R10,
    CPU_R11,
    CPU_RBP,
    CPU_R12,
    CPU_R13,
    CPU_R14,
    CPU_R15,
    CPU_RIP,
    CPU_REGISTER_COUNT,
    CPU_NO_REGISTER = 0xff,
    // What portable code calls the stack pointer, the frame pointer and the program counter.
    // The general registers are those below CPU_PC.
    CPU_SP = CPU_RSP,
    CPU_FP = CPU_RBP,
    CPU_PC = CPU_RIP,
};

enum {
    CPU_VECTOR_COUNT = 16,
    CPU_VECTOR_SIZE = 16,
    CPU_PAGE_SIZE = 4096,
};

struct vector_registers {
    __u8 float_stack[16];                            // st0, the top of the x87 stack
    __u8 vectors[CPU_VECTOR_COUNT][CPU_VECTOR_SIZE]; // xmm0 to xmm15
};

// The low four bits of a conditional jump's opcode, or this.
enum {
    CONDITION_ALWAYS = 16
};
