// The rule of two witnesses, through which every value passes: a place is read only where a second
// source agrees with the first. DWARF, the calling convention and the machine code are each wrong
// or silent about some programs, but seldom about the same ones.
#pragma once

#include "values/value_location.h"
#include "values/values.h"

// Where a mark's variable is at `address`, for which its pieces are meant. The subject needs no
// prototype, and its function may be NULL.
struct value_location gate_variable(struct arena *arena, const struct value_subject *subject,
                                    uint64_t address, const struct variable *variable);
