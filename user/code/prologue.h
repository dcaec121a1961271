// What a function's machine code shows of the arguments that it takes in.
#pragma once

#include "code/code.h"

// A bit for each 8 bytes above the return address that the function reads or takes the address of.
uint64_t prologue_stack_words(struct code *code, const struct function *function);

// How far the stack pointer lies below the frame pointer in the function that holds the address.
// False if it sets no frame pointer, or moves the stack pointer outside its prologue and epilogues.
bool prologue_frame_size(struct object *object, uint64_t address, uint64_t *size);
