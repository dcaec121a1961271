// Where DWARF says that variables are.
#pragma once

#include "values/locations/value_location.h"
#include "values/values.h"

// For a variable whose pieces are meant for exactly the probed address.
struct value_location location_from_dwarf(struct arena *arena, const struct variable *variable);
// Only those of a parameter's pieces that can hold what the caller passed.
struct value_location entry_location_from_dwarf(struct arena *arena,
                                                const struct variable *parameter);
// Whether some of it is in the function's own frame.
bool is_spilled_in_dwarf(const struct variable *parameter);
