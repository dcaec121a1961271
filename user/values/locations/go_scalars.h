// Where the arguments of a Go function are when only their scalars' sizes are known. Go's table
// does not say which scalars are floats, nor which arguments hold an array and so are on the stack.
// So every way of passing them is tried against the code, and a place counts if all that fit agree.
#pragma once

#include "values/locations/value_location.h"
#include "values/values.h"

enum {
    GO_MOST_SCALARS = 10 // that the table lists
};

struct go_scalar {
    uint8_t offset, size; // among the arguments, or in the room where registers are saved
    uint8_t argument;     // which one it is part of
    bool nested;          // in an aggregate
    bool pointer;

    bool placed;
    struct part part;
};

struct go_scalars {
    struct go_scalar items[GO_MOST_SCALARS];
    size_t count;
    bool cut;            // the last argument has more scalars, or more arguments follow
    bool has_dictionary; // in the first register, and not listed
    uint64_t size;       // of all the arguments
};

// Sets `placed` and `part`. Those left unplaced are unused. If that can't be said, it returns false
// and gives the most integer registers that the arguments can take.
bool go_scalars_place(struct arena *arena, const struct value_subject *subject,
                      struct go_scalars *scalars, unsigned *registers);
