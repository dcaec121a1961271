// Where the arguments of a USDT probe are. The compiler wrote each place as an operand of the
// probe's own instruction, so unlike DWARF it needs no second witness.
#pragma once

#include "elf/usdt.h"
#include "values/locations/value_location.h"
#include "values/values.h"

// `address` is the probe's.
struct value_location usdt_location(struct arena *arena, const struct value_subject *subject,
                                    uint64_t address, const struct usdt_argument *argument);
