// What the calling conventions of this CPU put where.
#pragma once

#include "arch/registers.h"
#include "base/arena.h"
#include "types/prototype.h"

// Vector registers are used in order from the first.
struct calling_convention {
    struct register_list arguments, results;
    unsigned vector_arguments, vector_results;
};

// Rust uses the registers of C. Microsoft's are for a function marked `ms_abi`.
extern const struct calling_convention arch_c_convention, arch_ms_convention, arch_go_convention;

// A bit for each general register that a C function leaves as it found it.
uint32_t arch_callee_saved(void);
// As the CPU's assembly language has them. A vector register's name is the prefix and its number.
const char *arch_register_name(unsigned reg);
extern const char arch_vector_prefix[], arch_float_stack_name[];

// How C and C++ pass a value of some type.
struct passing {
    enum passing_kind {
        PASS_UNKNOWN,
        PASS_REGISTERS,   // see `parts`; on the stack unless there are registers left for all
        PASS_FLOAT_STACK, // as a result; as an argument it is on the stack
        PASS_MEMORY,      // on the stack, or as a result through a hidden pointer
    } kind;
    struct passed_part {
        uint8_t offset, size;
        bool vector;
    } parts[2]; // a register each
    unsigned part_count;
};

struct passing arch_c_passing(const struct type *type);
