// What the files of this folder share of the decoder.
#pragma once

#include <Zydis/Zydis.h>

#include "arch/instruction.h"

// The `enum cpu_register` of which `reg` is the whole or a part, or CPU_NO_REGISTER.
uint8_t general_register(ZydisRegister reg);

// How a `struct instruction` depends on its bytes. The first `head_length` decide all of it, except
// that the number which follows them is added to the displacement of its operand.
struct instruction_form {
    uint8_t head_length; // 0 if the instruction is not that regular
    uint8_t number_size; // 0 if the displacement does not vary
    bool is_unsigned, negated;
};

// `instruction_decode` without its cache.
struct instruction_form instruction_decode_afresh(struct slice bytes, uint64_t address,
                                                  struct instruction *instruction);
