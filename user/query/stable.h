// Values without what changes from one run of a program to the next: its addresses.
#pragma once

#include "query/model.h"

// Where Linux puts position-independent programs, their heaps, libraries and stacks.
#define LOWEST_RANDOM_ADDRESS 0x550000000000ULL
#define END_OF_USER_SPACE 0x800000000000ULL

// What stands for an address, as JSON.
#define STABLE_ADDRESS "\"(address)\""

// What numbers in a function's values may be.
enum number_kind {
    NUMBERS_TYPED,     // just numbers
    NUMBERS_POINTERS,  // some of its types are integers that are meant to hold addresses
    NUMBERS_REGISTERS, // it has no types, so they are whatever the registers held
};

enum number_kind stable_number_kind(const struct traced_function *function);

// Appends the value as compact JSON, with no "@" members and STABLE_ADDRESS for each address.
// `literal` is its line's list of strings that only look like addresses.
void stable_add_value(struct buf *out, struct slice value, struct slice literal,
                      enum number_kind numbers);
