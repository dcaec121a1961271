// Rust's errors. `Display` can't be called, so the text of the standard ones is made here, as their
// own code would make it.
#pragma once

#include "values/shapes/shape.h"

// That of an error, however deep it lies: a chain of causes is followed to its end.
static inline struct nesting error_nesting(void) {
    return (struct nesting){.inner = true, .deep = true, .pointers = 2, .error = true};
}

// For a `Result`, or a `Poll` or `Option` of one: variants that have `result` set, of whose cases
// only the one that leads to the error has a shape. NULL for other types.
const struct shape *shape_of_result_error(struct shaper *shaper, const struct type *type);
// A SHAPE_MESSAGE, or NULL if the type's text is not known.
const struct shape *shape_of_known_error(struct shaper *shaper, const struct type *type,
                                         struct nesting nesting);
