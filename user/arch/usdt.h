// The arguments of USDT probes, which a note gives as operands in the CPU's assembly language.
#pragma once

#include <elf.h>

#include "arch/registers.h"
#include "base/buf.h"

struct usdt_operand {
    enum usdt_operand_kind {
        USDT_UNKNOWN,
        USDT_CONSTANT, // `sum`, which has no registers
        USDT_REGISTER, // `sum.base`, from `first_bit` up
        USDT_VECTOR,   // the vector register numbered `sum.base`
        USDT_MEMORY,   // at `sum`
    } kind;
    struct operand sum; // never counts from the program counter
    unsigned first_bit;
    bool thread_local; // the address counts from the thread pointer

    struct slice symbol; // a part of the text, or empty; `symbol_use` says what it adds to `sum`
    enum usdt_symbol_use {
        USDT_SYMBOL_ADDRESS,
        USDT_SYMBOL_THREAD_OFFSET, // of a thread-local variable, from the thread pointer
        USDT_SYMBOL_BLOCK_OFFSET,  // the same, from the start of its file's thread-local block
    } symbol_use;
};

// `text` is what follows the size, such as "-24(%rbp)".
struct usdt_operand arch_usdt_operand(const char *text);

// Where a main program's thread-local block starts, from the thread pointer. `tls` is its PT_TLS.
int64_t arch_thread_block_offset(const Elf64_Phdr *tls);
