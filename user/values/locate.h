// Where values really are: the calling convention, weighed against DWARF and the machine code.
#pragma once

#include "values/convention.h"
#include "values/values.h"

struct located {
    struct passed_places placement;
    // What the entry must keep for the exit, where the result is found by TERM_KEPT; or NULL.
    const struct term *kept;
};

// The subject must have a prototype.
struct located locate_function(struct arena *arena, const struct value_subject *subject);
// Its part for Go.
void locate_go(struct arena *arena, const struct value_subject *subject,
               struct passed_places *placement);

// For a function with no types.
unsigned locate_word_count(const struct function *function);
struct place locate_result_word(struct arena *arena);
// The integer argument that comes `index` places after those of `before`, which may be NULL.
struct place locate_word(struct arena *arena, const struct function *function,
                         const struct passed_places *before, unsigned index);
