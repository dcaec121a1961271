// Searches of machine code by its bytes. They are many times faster than decoding, but the middle
// of an instruction can match by chance, so a caller that needs certainty decodes what was found.
#pragma once

#include "arch/registers.h"
#include "base/buf.h"

// The ways in which an instruction can name an address.
enum pattern_kind {
    PATTERN_CALL = 1 << 0,
    PATTERN_JUMP = 1 << 1,
    PATTERN_BRANCH = 1 << 2,
    PATTERN_SHORT_JUMP = 1 << 3, // these two stay within SHORT_JUMP_REACH
    PATTERN_SHORT_BRANCH = 1 << 4,
    PATTERN_THROUGH_SLOT = 1 << 5, // a call or a jump to what the address holds
    PATTERN_ADDRESS = 1 << 6,      // it computes the address from its own
    PATTERN_ABSOLUTE = 1 << 7,     // it holds the address as a constant
    PATTERN_LOAD = 1 << 8,         // it reads what the address holds into a register
};

struct code_pattern {
    enum pattern_kind kind;
    uint64_t source; // for a call, a jump or a branch, the start of the instruction
    uint64_t target;
};

struct pattern_search {
    unsigned kinds;
    uint64_t start, end;                                          // of the targets that are wanted
    bool (*found)(void *context, const struct code_pattern *one); // true ends the search
    void *context;
};

// Reports the matches in `code`, which lies at `address`, in order. True if `found` ended it.
bool arch_find_patterns(struct slice code, uint64_t address, const struct pattern_search *search);

// The first offset from `from` on at which an instruction may load the stack pointer, other than
// from itself or the frame pointer; or the length of `code`.
size_t arch_find_stack_pointer_load(struct slice code, size_t from);

// The constant that an instruction with these bytes would store in memory, if it were an address.
uint64_t arch_stored_address(struct slice instruction);

// Whether the code is the thunk to which -mfunction-return=thunk jumps in place of each return.
bool arch_is_return_thunk(struct slice code);

// One instruction of an accessor: its opcode, and the size of the signed number that follows.
struct accessor_instruction {
    const char *opcode;
    uint8_t number_size;
    bool loads; // the result is the word at base + number, not that sum
    enum accessor_base {
        ACCESSOR_OBJECT, // the function's first argument
        ACCESSOR_CODE,   // the end of this instruction
        ACCESSOR_RESULT, // the result so far
    } base;
};

// How compilers write a function that only returns a member or a constant, so that a read list can
// work out its result without calling it. Each list ends with NULL.
struct accessor_patterns {
    const char *const *prologue;                // each may be there or not, in this order
    const struct accessor_instruction *results; // one of these follows,
    const char *constant;                       // or this, with an unsigned 32-bit address;
    struct accessor_instruction member;         // then perhaps this,
    const char *const *epilogues;               // and then one of these
};

extern const struct accessor_patterns arch_accessor_patterns;

// A probe puts this in place of an instruction's first byte.
extern const uint8_t arch_breakpoint;
