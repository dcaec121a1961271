// Makes Go's types where there is no DWARF, with the members that DWARF would give them.
#pragma once

#include "types/go_kind.h"
#include "types/type_build.h"

// `name` must live as long as the type. What the kind alone decides is filled in: all of a number
// or string. A pointer, map, channel or function points at nothing known, and a slice's elements
// are unknown until go_type_set_target() is called. An interface has no methods. A struct or an
// array is empty.
struct type *go_type_create(struct arena *arena, enum go_kind kind, const char *name);
// What a pointer points at, or the element of a slice or array.
void go_type_set_target(struct arena *arena, struct type *type, struct type_target *target);
void go_type_give_methods(struct arena *arena, struct type *interface);
// `int`, `string`, `error`, `any` and the like; NULL for any other name.
struct type *go_type_predeclared(struct arena *arena, const char *name);
