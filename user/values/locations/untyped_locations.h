// Where the words are that have no types: those of a function without any, and variadic ones.
#pragma once

#include "values/locations/convention.h"

unsigned locate_word_count(const struct function *function);
struct value_location locate_result_word(struct arena *arena);
// The integer argument that comes `index` places after those of `before`, which may be NULL.
struct value_location locate_word(struct arena *arena, const struct function *function,
                                  const struct call_locations *before, unsigned index);
