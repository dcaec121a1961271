// Lets a probe stand for the state some instructions further on. A read list works out, on its own
// copy of the registers, what those instructions will compute. The program then runs them as usual.
#pragma once

#include "arch/expression.h"
#include "base/buf.h"

struct replay {
    struct slice code;        // plain instructions with no branch among them
    uint64_t address;         // of the first
    uint64_t probe;           // the address of the probed instruction
    uint32_t wanted;          // registers
    uint32_t frame_registers; // those that point into the function's frame at the probe
    bool likely_values;       // a wanted value may come from memory that other threads can change
    bool checks;              // READ_CHECK may be used, for instructions that can fault
};

// Appends operations that end with a READ_SET_REGISTER for each wanted register that the code
// changes. False, with nothing appended, if some value or some fault can't be foreseen.
bool arch_replay(const struct replay *replay, read_op_list *ops);
