// The values of code that several functions share. A call may be of any of them, so a value is
// shown only if it has the same type and place in all.
#pragma once

#include "values/locations/convention.h"
#include "values/shapes/shape.h"

// The types to read such code with. `compiled` is the prototype that has its locations. A pointer
// on whose target the functions differ becomes `void *`, as its address still holds for all.
const struct prototype *folded_prototype(struct arena *arena, const struct prototype *compiled,
                                         const struct folding *folding);
// Takes the places of the values of that prototype on which they don't agree, and of those that
// any of them has under a redacted name.
void folded_withhold(struct shaper *shaper, const struct prototype *prototype,
                     const struct folding *folding, struct call_locations *passed);
