// What an instruction does to single bytes, where it only moves them about.
#pragma once

#include "arch/registers.h"
#include "base/buf.h"

struct move_operand {
    enum move_operand_kind {
        MOVE_OPERAND_OTHER,
        MOVE_OPERAND_GENERAL,
        MOVE_OPERAND_VECTOR,
        MOVE_OPERAND_MEMORY, // at the instruction's `operand`
        MOVE_OPERAND_CONSTANT,
    } kind;
    uint8_t reg;
    uint8_t first; // of a register's bytes
};

struct data_move {
    enum move_kind {
        MOVE_NONE, // only `store_size` is set
        MOVE_COPY,
        MOVE_SHIFT_LEFT, // `to`, by `constant` bytes
        MOVE_SHIFT_RIGHT,
        MOVE_AND, // `to` with `constant`
        MOVE_OR,  // `to` with `from`
    } kind;
    struct move_operand to, from;
    uint8_t size;    // in bytes
    uint8_t written; // the bytes after `size`, up to this many, are cleared
    bool is_signed;  // what comes in from above is the sign, not zeros
    uint64_t constant;
    uint16_t store_size; // how many bytes of memory it writes
};

struct data_move arch_decode_move(struct slice bytes);
