// Weighs what the calling convention says of a C, C++ or Rust function against DWARF and the
// machine code, since optimisers drop, split and move arguments and results.
#pragma once

#include "values/locate.h"

// `located` comes with the convention's places, and is left with those that can be trusted.
void validate_locations(struct arena *arena, const struct value_subject *subject,
                        struct function_locations *located);
