// What a function's machine code shows of the arguments that it takes in.
#pragma once

#include "binary/object.h"
#include "plan/machine.h"

// A bit for each 8 bytes above the return address that the function reads or takes the address of.
uint64_t intake_stack_words(struct object *object, const struct function *function);

// A point in the straight code that a function starts with.
struct early_point {
    uint64_t address;
    struct register_set written; // since the entry
};

// The first instruction after those that make the frame.
struct early_point intake_after_prologue(const struct object *object,
                                         const struct function *function);
