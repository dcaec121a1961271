// Where DWARF says that variables are.
#pragma once

#include "values/value_location.h"
#include "values/values.h"

// For a variable whose pieces are meant for exactly the probed address.
struct place stated_place(struct arena *arena, const struct variable *variable);
// Only those of a parameter's pieces that can hold what the caller passed.
struct place stated_place_at_entry(struct arena *arena, const struct variable *parameter);
// Whether some of it is in the function's own frame.
bool stated_as_spilled(const struct variable *parameter);
// The parameter once the frame is made, or NULL; and the registers written by then.
const struct variable *stated_after_prologue(const struct value_subject *subject,
                                             const struct variable *parameter,
                                             struct register_set *written);
// See `stack_offsets` in `struct passed_places`.
int64_t stated_stack_offset(const struct value_subject *subject, const struct variable *variable);
