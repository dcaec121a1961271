// A condition whose names have been bound, and the operations that decide it in the kernel.
#pragma once

#include "values/layout.h"
#include "values/op_list.h"
#include "values/shapes/containers.h"

enum test_kind {
    TEST_UNREADABLE, // an operand can't be read here
    TEST_PRESENT,    // no guard of `a` fails
    TEST_INTEGERS,
    TEST_FLOATS,
    TEST_TEXT,
    TEST_NOT,
    TEST_AND,
    TEST_OR,
};

// A comparison is false if a guard fails in one of its terms, as in an element that is not there.
struct test {
    enum test_kind kind;
    const struct test *left, *right;

    // Numbers are compared as `a` with `b`, and never by COMPARE_UNEQUAL. A text is the `b` bytes
    // at `a`.
    const struct term *a, *b;
    enum comparison comparison;
    bool is_signed;

    uint8_t size;          // of the floats
    unsigned vector_at[2]; // for a float whose term is NULL: see `struct part`

    bool ends_at_nul; // the text does; then `b` is its greatest length, or NULL
    struct slice literal;
    bool any_before, any_after; // what the text may have around the literal
};

// A search of a container for the first entry that passes a test.
struct lookup {
    struct container container;
    const struct test *matches; // its terms know the entry as TERM_ENTRY
    uint64_t id;                // no container has this address, so its result can be sent as one's
};

// Which calls of a function are recorded.
struct function_filter {
    const struct test *test; // NULL for all
    const char *unreadable;  // why one of its operands never can be read; or NULL
    bool root;               // --under names the function
};

// Adds the registers that the test reads to those of the function's values.
void test_add_registers(const struct test *test, struct register_set *registers);

// Appends operations that set SLOT_TARGET if the test is false. They leave it alone if they meet an
// operand that can't be read. Returns false if the machine has too few slots for the test.
bool test_compile(const struct test *test, const struct capture_layout *layout,
                  struct op_list *list);
// A test that rejects only calls that the given one does. It may reject none.
struct quick_test test_make_quick(const struct test *test, const struct register_view *view);
// For a read list: gives the slot `to` the address that a TERM_LOOKUP finds, or 0, and sends it as
// the key of an entry. It sends none unless the search ends. False if there are too few slots.
bool lookup_compile(const struct term *term, const struct capture_layout *layout, unsigned to,
                    struct op_list *list);
