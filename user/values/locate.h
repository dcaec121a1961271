// Where values really are: the calling convention, weighed against DWARF and the machine code.
#pragma once

#include "values/convention.h"
#include "values/values.h"

struct function_locations {
    struct call_locations passed;
    // What the entry must keep for the exit, where the result is found by TERM_KEPT; or NULL.
    const struct term *kept;
};

// The subject must have a prototype.
struct function_locations locate_function(struct arena *arena, const struct value_subject *subject);
// Its part for Go.
void locate_go(struct arena *arena, const struct value_subject *subject,
               struct call_locations *passed);

// For a function with no types.
unsigned locate_word_count(const struct function *function);
struct value_location locate_result_word(struct arena *arena);
// The integer argument that comes `index` places after those of `before`, which may be NULL.
struct value_location locate_word(struct arena *arena, const struct function *function,
                                  const struct call_locations *before, unsigned index);
