// The arguments of a Go function that has no types. The table that the runtime prints tracebacks
// from gives their number, and the offset and size of each one's scalars. The code says which
// register each comes in, and the garbage collector's bitmap which are pointers.
#pragma once

#include "values/layout.h"
#include "values/values.h"

struct go_arguments {
    const struct value *values;
    size_t count;
    // Where the scalars can't be placed there are no values, and this many of the integer registers
    // may hold one.
    unsigned registers;
};

struct go_arguments go_arguments_from_tables(struct shaper *shaper,
                                             const struct value_subject *subject);
