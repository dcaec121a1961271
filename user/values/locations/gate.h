// The rule of two witnesses, through which every value passes: a place is read only where a second
// source agrees with the first. DWARF, the calling convention and the machine code are each wrong
// or silent about some programs, but seldom about the same ones.
#pragma once

#include "elf/usdt.h"
#include "values/locations/convention.h"
#include "values/values.h"

struct function_locations {
    struct call_locations passed;
    const struct variable *parameters; // the prototype's, with what the code adds to their types
};

// Where the arguments are at the entry, and the results at the exit. The subject needs a prototype.
struct function_locations gate_function(struct arena *arena, const struct value_subject *subject);
// Its part for Go.
void gate_go_function(struct arena *arena, const struct value_subject *subject,
                      struct call_locations *passed);

// Where a mark's variable is at `address`, for which its pieces are meant. The subject needs no
// prototype, and its function may be NULL.
struct value_location gate_variable(struct arena *arena, const struct value_subject *subject,
                                    uint64_t address, const struct variable *variable);
// The same for the parameters of an inlined copy, at its start.
struct function_locations gate_inlined(struct arena *arena, const struct value_subject *subject,
                                       uint64_t address);
// The same for an argument of a USDT probe.
struct value_location gate_usdt_argument(struct arena *arena, const struct value_subject *subject,
                                         uint64_t address, const struct usdt_argument *argument);
