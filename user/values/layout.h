// What the planner of values tells their decoder.
#pragma once

#include "values/shapes/shape.h"

struct value {
    const char *name; // NULL if unknown
    struct slice key; // `"name":`, or empty
    const char *type_name;
    const struct shape *shape;
    // Of a result that may be an error: the same bytes, as they are read for its text. Else NULL.
    const struct shape *error;
    struct value_location location;
    // If it is an integer of at most 8 bytes that lies in a register, that one; or CPU_NO_REGISTER.
    uint8_t integer_register;
    bool spare; // just a register of a function with no types, which may hold no argument
    const struct type *type;      // of a parameter, result or variable; else NULL
    const struct term *condition; // it is read and shown only where this is not 0; or NULL
};

// A value that is read when a call returns, and goes to `o`.
struct output {
    struct value value;
    // The same thing among the entry's values, or NULL. With one, it is shown only if it changed.
    const struct value *before;
};

// What a function's entry keeps for its exit: the `entry` of each TERM_KEPT there.
struct kept_words {
    const struct term *const *terms;
    size_t count;
    uint32_t first_number; // see READ_KEEP
};

enum comparison {
    COMPARE_LESS,
    COMPARE_LESS_OR_EQUAL,
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_GREATER_OR_EQUAL,
    COMPARE_GREATER,
};

// A --fail-if on the last result. A variant is compared by the index of its case, and a pointer or
// an interface by its first word.
struct failure_test {
    enum comparison comparison;
    const long double *operands; // several: equal to any, or unequal to all
    size_t operand_count;
    bool may_be_int; // its width is unknown: with a zero upper half, it is a signed 32-bit number
    bool of_errno;   // it tests errno instead, and only where the result says that the call failed
    bool is_error;   // in place of all that: the result is a Go error or a Rust `Err`
};

// How to tell the state of a future or coroutine at a poll's entry or exit. Each may be NULL.
struct poll_terms {
    const struct term *frame;    // its address
    const struct term *stage;    // where it will go on from
    const struct term *starts;   // whether that is before its first statement
    const struct term *destroys; // whether the call is to destroy it instead
    const struct term *finished; // at the exit
};

// The values of one function's entry or exit, or of one checkpoint.
struct value_list {
    const struct value *values; // those with no name first
    size_t count, unnamed_count;
    const struct value *const *in_order; // as the source has them
    const struct value *tag;             // or NULL
    const struct failure_test *tests;
    size_t test_count;
    const struct function_filter *filter; // of arguments, in a run that has filters
    const struct go_records *go;          // NULL unless an interface is among them
    struct strings redactions;            // for the names that are only found at run time
    uint64_t capture_max;
    const struct poll_terms *poll; // or NULL

    // An exit has these two.
    const struct output *outputs;
    size_t output_count;
    const struct value *error_number; // errno; or NULL
    // Sent besides `values` and `tag`: those two, or at an entry what they are compared with.
    const struct value *const *extras;
    size_t extra_count;
    struct kept_words keeps, recalls; // an entry has the one, and an exit the other
};

struct capture_layout {
    const struct value_list *list;
    struct register_view view;
    uint64_t address; // of the probe in the file; 0 if it has none
};

// The bytes that evaluating it sends.
uint64_t term_cost(const struct term *term);
// How many of the part's bytes belong to a value of that shape.
uint64_t part_size_within(const struct part *part, const struct shape *shape);
bool value_reads_memory(const struct value *value);

// What a probe sends: the values in the source's order, the extras, and then the tag unless it is
// one of the values.
size_t value_list_sent_count(const struct value_list *list);
const struct value *value_list_sent(const struct value_list *list, size_t index);
// All that they depend on.
struct register_set value_list_registers(const struct value_list *list);
// How many of `enum cpu_register` an event must carry for the `wanted` ones to be known.
unsigned layout_register_count(const struct capture_layout *layout, uint32_t wanted);
// The number under which that term of the entry is kept.
uint32_t kept_words_number(const struct kept_words *kept, const struct term *entry);
