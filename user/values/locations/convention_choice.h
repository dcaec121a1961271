// Which calling convention a function follows. Its types suggest one, but DWARF does not show
// `ms_abi`, `extern "C"`, a closure's captures, or all that decides how a class is passed. So each
// that is possible is held against the witnesses.
#pragma once

#include "values/locations/convention.h"
#include "values/locations/witnesses.h"

// The one that the types suggest.
struct call_locations convention_by_types(struct witnesses *witnesses);
// Replaces that with the one that the witnesses bear out best. A place on which equally good ones
// differ is left out. False, with `passed` unchanged, if the witnesses contradict them all.
bool convention_choose(struct witnesses *witnesses, struct call_locations *passed);

// Where the convention that the types suggest would put the parameter, were it the only one.
struct value_location convention_for_one(struct witnesses *witnesses, size_t index);

// Whether the code saves registers that only an `ms_abi` function must.
bool saves_as_ms(struct witnesses *witnesses);
// Whether DWARF puts some of the parameter elsewhere, other than where it also has another.
bool sighting_contradicts(struct witnesses *witnesses, const struct sighting *sighting,
                          const struct value_location *expected);
// Whether it is a Rust closure or async body, which takes what it captures before its parameters.
bool has_hidden_parameters(const struct prototype *prototype);
