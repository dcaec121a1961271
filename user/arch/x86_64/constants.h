// The numbers that differ by CPU, under names that do not.
#pragma once

#include "bpf/shared.h"

enum {
    RETURN_ADDRESS_SIZE = 8,  // a call pushes it
    LONG_JUMP_SIZE = 5,       // the shortest call or jump that can reach anywhere in a file
    SHORT_JUMP_REACH = 130,   // how far from its own address a short jump can lead
    EXTENDED_FLOAT_SIZE = 10, // the bytes of a `long double` that are not padding
    STEP_SLOT_SIZE = 128, // the kernel steps a copy of a probed instruction in a slot of this size
    TRAMPOLINE_WORDS = 3, // how many registers the kernel's trampolines for probes push
};

// DWARF's register numbers.
enum {
    DWARF_FP = 6,
    DWARF_SP = 7,
    DWARF_PC = 16,
    DWARF_REGISTER_COUNT = 17, // the general registers and the program counter
    DWARF_FIRST_VECTOR = 17,
    DWARF_FLOAT_STACK = 33,
    DWARF_CALLEE_SAVED = 1 << 3 | 1 << 6 | 0xf << 12, // a bit for each: rbx, rbp, r12 to r15
    DWARF_GO_SAVED_SP = 12, // Go's runtime keeps its stack pointer here while it calls the vdso
};

// Registers that have a role.
enum {
    FIRST_ARGUMENT_REGISTER = CPU_RDI, // in C
    RESULT_REGISTER = CPU_RAX,         // also where a hidden result's address is given back
    EXCEPTION_REGISTER = CPU_RAX,      // the unwinder hands the exception to a handler in it
    BASE_POINTER = CPU_RBX,            // LLVM finds a realigned frame's variables through it
    LAST_CALLEE_SAVED = CPU_R15,       // code that restores this one restores all of them
    MS_SAVED_VECTOR = 15, // a vector register that only an `ms_abi` function saves for its caller

    GO_G_REGISTER = CPU_R14, // compiled code keeps the running goroutine's `g` here
    // The two words of runtime.gopanic's argument.
    GO_PANIC_TYPE_REGISTER = CPU_RAX,
    GO_PANIC_VALUE_REGISTER = CPU_RBX,
};

// Offsets in the structures of C libraries and unwinders.
enum {
    THREAD_HEADER_SIZE = 0x38, // holds the stack protector's canary, and is always mapped
    POINTER_GUARD = 0x30,      // in glibc's thread header
    BUILTIN_JMP_STACK = 16,    // of the stack pointer, in the buffer of __builtin_setjmp
    MUSL_JMP_STACK = 48,       // the same in musl's jmp_buf
    LIBUNWIND_STACK = 56,      // the same in the saved registers of LLVM's libunwind
    LIBUNWIND_EXCEPTION = 0,   // of EXCEPTION_REGISTER there
};
