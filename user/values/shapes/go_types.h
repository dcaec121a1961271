// What a Go program's interfaces can hold.
#pragma once

#include "values/layout.h"

// Empty if the file does not say. Release it with `map_deinit(&types->errors)`.
struct go_types *go_types_find(struct shaper *shaper, struct object *object);
