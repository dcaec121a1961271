// Values without what changes from one run of a program to the next: addresses and hash seeds.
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

// Names or globs of parameters and members.
struct ignored_members {
    struct strings patterns;
    bool *matched; // by pattern: whether it has been met
};

// Appends a value of the function as compact JSON, with no "@" members, STABLE_ADDRESS for each
// address, and a marker for each member that is random by design or `ignored` (which may be NULL).
// `literal` is its line's list of strings that only look like addresses.
void stable_add_value(struct buf *out, const struct traced_function *function, struct slice value,
                      struct slice literal, struct ignored_members *ignored);
