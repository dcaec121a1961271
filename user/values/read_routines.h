// The routines that read what values lead to under --depth, and the causes of errors. Each is made
// once for a file, and kept by its shaper.
#pragma once

#include "values/routines.h"
#include "values/shapes/containers.h"
#include "values/shapes/shape.h"

struct wanted_routine;

// For one read list. The routines that it asks for are defined at its end, nearest first, so that a
// limit on their size leaves out what is deepest.
struct routine_maker {
    struct shaper *shaper;
    uint64_t capture_max;
    const struct go_records *go; // or NULL
    VEC(struct wanted_routine *) wanted;
};

void routine_maker_finish(struct routine_maker *maker);

// Given an address, it sends the shape's bytes there and all that they lead to.
const struct routine *routine_sending(struct routine_maker *maker, const struct shape *shape);
// Given a container's address, it sends each entry.
const struct routine *routine_walking(struct routine_maker *maker, const struct shape *container);
// Given a trait object's address and its vtable's, it sends the value.
const struct routine *routine_dispatching(struct routine_maker *maker,
                                          const struct implementers *implementers);
// See values/go_reads.h.
const struct routine *routine_for_go_interfaces(struct routine_maker *maker);

// In reads.c: emits what sends the shape at the address in a slot, or, if its own bytes are `sent`,
// just what they lead to.
void reads_add_shape(struct routine_maker *routines, struct op_list *list,
                     const struct shape *shape, uint8_t address, uint8_t first_free, bool sent);
