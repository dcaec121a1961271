// Go's interfaces, whose type is known only at run time, and all that they lead to. Those values
// have no shapes: the runtime's records of their types say how to read them.
#pragma once

#include "decode/show.h"

struct go_value {
    struct go_type type; // its kind is 0 if it is unknown
    struct source source;
    unsigned pointers; // how many more were followed
    bool deep;         // as under --depth 2 or more
};

const char *show_go_interface(struct viewer *viewer, const struct shape *shape,
                              struct source source);
const char *show_go_value(struct viewer *viewer, struct go_value value);

// These return NULL or why not, as `inspect_bytes` does.

// What an interface holds. `*held` has the `pointers` and `deep` of the interface when it is given.
const char *go_inspect_interface(struct inspector *inspector, struct source source,
                                 bool has_methods, bool is_error, bool *nil, struct go_value *held);
// The same for an interface that is a `go_value`.
const char *go_inspect_held(struct inspector *inspector, struct go_value interface, bool *nil,
                            struct go_value *held);
// A slice's first element, and its length.
const char *go_inspect_slice(struct inspector *inspector, struct go_value slice,
                             struct go_value *first, uint64_t *length);

// What a pointer points at, or the element of an array or slice, at that address.
struct go_value go_element_at(const struct inspector *inspector, struct go_value holder,
                              uint64_t address);
// One of a struct's fields.
struct go_value go_field_of(const struct inspector *inspector, struct go_value owner,
                            uint64_t index, struct slice *name);
// Whether it is the type of that import path and name, such as "io/fs" and "fs.PathError".
bool go_type_is(const struct inspector *inspector, const struct go_type *type, const char *package,
                const char *name);
