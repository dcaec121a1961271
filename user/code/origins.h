// Follows one path from a function's entry, and tells of each byte in a register or in the frame
// which byte of the entry's state it is a copy of. That ties a place which DWARF gives for later in
// the function to the place where the caller put the argument.
#pragma once

#include "code/cfg.h"

// What an address counts from: a general register as it was at the entry, or one of these.
enum {
    BASE_STACK_WORD = 0x100, // plus n: the nth word from the entry's stack pointer up
    BASE_REALIGNED = 0x1000, // plus n: the stack pointer after it was moved by an unknown amount
};

struct entry_address {
    uint16_t base;
    int32_t offset;
};

enum origin_kind {
    ORIGIN_UNKNOWN,
    ORIGIN_UNSTORED, // in the function's own frame, where nothing has been put
    ORIGIN_ZERO,
    ORIGIN_CONSTANT, // another byte that the code itself supplies
    ORIGIN_REGISTER, // byte `offset` of the general register `base`
    ORIGIN_VECTOR,   // the same of a vector register
    ORIGIN_MEMORY,   // the byte at that address
    ORIGIN_ADDRESS,  // a byte of that address itself
};

struct origin {
    uint8_t kind;
    uint8_t cleared_bits; // how many of its high bits were masked off
    uint16_t base;
    int32_t offset;
};

enum {
    MAX_ORIGIN_BYTES = 64, // in one question
    ORIGINS_NO_STEP = -1,
};

// The path is followed only as far as the questions need. A step is the number of instructions run.
struct origins;

struct origins *origins_create(struct object *object, const struct function *function);
void origins_destroy(struct origins *origins);
DEFINE_GUARD(struct origins *, origins_destroy)

// The first step that lies in the range, or ORIGINS_NO_STEP. With `straight`, only a step before
// any branch or call counts.
int origins_step_in(struct origins *origins, struct address_range range, bool straight);
// A step at which the register, which points into the frame, has the value that the prologue gives
// it; or ORIGINS_NO_STEP.
int origins_step_in_frame(struct origins *origins, unsigned reg);
// The step of the return at which the path ends, or ORIGINS_NO_STEP.
int origins_return_step(struct origins *origins);
// The step of the first branch or call, or of the epilogue if that comes first.
int origins_last_straight_step(struct origins *origins);

// Sets CPU_VECTOR_SIZE bytes.
void origins_of_register(struct origins *origins, int step, bool vector, unsigned reg,
                         struct origin *bytes);
// The address in the register, plus the displacement. False if it is not known.
bool origins_address_at(struct origins *origins, int step, unsigned reg, int64_t displacement,
                        struct entry_address *address);
// What memory holds at the step.
void origins_of_memory(struct origins *origins, int step, struct entry_address address,
                       unsigned size, struct origin *bytes);
// Sets each of the bytes that is ORIGIN_UNSTORED from the first store to it after the step `from`,
// if there is one up to the step `limit`.
void origins_fill_gaps(struct origins *origins, int from, int limit, struct entry_address address,
                       unsigned size, struct origin *bytes);
// A bit for each byte from the address on that is stored to before it is loaded.
uint64_t origins_overwritten_unread(struct origins *origins, struct entry_address address);
// Whether any of the path so far uses an address that counts from `base`, or passes it to a call.
bool origins_accesses(const struct origins *origins, uint16_t base);
// Whether it loads from an address that counts from `base`, before the first branch.
bool origins_loads_through(struct origins *origins, uint16_t base);
// False unless the 8 bytes are a known address.
bool origins_as_address(const struct origin *bytes, struct entry_address *address);

static inline bool entry_address_is_in_frame(struct entry_address address) {
    return address.base >= BASE_REALIGNED ||
           (address.base == CPU_SP && address.offset < RETURN_ADDRESS_SIZE);
}
