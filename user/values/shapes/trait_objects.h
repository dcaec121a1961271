// Rust's `dyn Trait`, whose type is known only at run time, by its vtable.
#pragma once

#include "values/shapes/shape.h"

// Of a pointer that has a vtable. `pointee` starts with what it points at, as "dyn Debug" or
// "(dyn Error + Send)" does. The value lies at least `header` bytes past the address. NULL if it is
// no trait object after all.
const struct shape *shape_of_trait_object(struct shaper *shaper, const struct type *pointer,
                                          const char *pointee, uint64_t header,
                                          struct nesting nesting);
// `anyhow::Error`, which is one pointer to a vtable of its own making and then the error.
const struct shape *shape_of_anyhow_object(struct shaper *shaper, const struct type *type);
