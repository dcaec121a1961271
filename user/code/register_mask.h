// All kinds of register, as the bits of one number.
#pragma once

#include "arch/arch.h"

typedef uint64_t register_mask;

enum {
    MASK_VECTOR_SHIFT = 32,
    MASK_FLOAT_STACK_SHIFT = 48,
};

static inline register_mask mask_of(struct register_set set) {
    return set.general | (register_mask)set.vector << MASK_VECTOR_SHIFT |
           (register_mask)set.float_stack << MASK_FLOAT_STACK_SHIFT;
}

static inline struct register_set set_of(register_mask mask) {
    return (struct register_set){.general = (uint32_t)mask,
                                 .vector = (uint16_t)(mask >> MASK_VECTOR_SHIFT),
                                 .float_stack = mask >> MASK_FLOAT_STACK_SHIFT};
}
