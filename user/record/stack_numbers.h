// The stacks that the current part of the record has `frames` lines for.
#pragma once

#include "base/map.h"
#include "format/stack.h"

// All zeros is empty.
struct stack_numbers {
    struct map ids; // by hash
    uint64_t part, last_id;
};

void stack_numbers_deinit(struct stack_numbers *numbers);

// Sets the stack's id. Returns true if that is new, and so needs its line in this part.
bool stack_numbers_assign(struct stack_numbers *numbers, uint64_t part,
                          struct numbered_stack *stack);
