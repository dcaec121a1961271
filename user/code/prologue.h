// What a function's machine code shows of the arguments that it takes in.
#pragma once

#include "code/register_view.h"
#include "elf/object.h"

// A bit for each 8 bytes above the return address that the function reads or takes the address of.
uint64_t prologue_stack_words(struct object *object, const struct function *function);

// Where `reg + offset` lies once the function has made its frame, counted from the first of the
// arguments on the stack. Negative if it is in the function's own frame, or is not known.
int64_t prologue_stack_offset(struct object *object, const struct function *function, unsigned reg,
                              int64_t offset);

// A point in the straight code that a function starts with.
struct early_point {
    uint64_t address;
    struct register_set written; // since the entry
};

// The first instruction after those that make the frame.
struct early_point prologue_end(const struct object *object, const struct function *function);

// How far the stack pointer lies below the frame pointer in the function that holds the address.
// False if it sets no frame pointer, or moves the stack pointer outside its prologue and epilogues.
bool prologue_frame_size(struct object *object, uint64_t address, uint64_t *size);
