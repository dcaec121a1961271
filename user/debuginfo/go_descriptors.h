// The descriptors of types that a Go program keeps for its runtime and for `reflect`, as ordinary
// types. They outlive stripping. There is one for each type that is put in an interface or on the
// heap, and for all that those refer to. Addresses are the file's own.
#pragma once

#include "elf/object.h"
#include "types/prototype.h"

struct go_descriptors;

// It is for the thread that uses the object. What it returns lives as long as it does.
struct go_descriptors *go_descriptors_create(struct object *object);
void go_descriptors_destroy(struct go_descriptors *descriptors);
DEFINE_GUARD(struct go_descriptors *, go_descriptors_destroy)

// NULL if no descriptor is there. It is named as in DWARF: "*io/fs.PathError". A map's
// `template_types` are its key, its element, and the runtime's bucket or group of them.
const struct type *go_descriptors_type(struct go_descriptors *descriptors, uint64_t address);
// Whether the type has a method of each name that the interface has.
bool go_descriptors_implements(struct go_descriptors *descriptors, uint64_t type,
                               uint64_t interface);

// The first call of any of these three searches all of the program's constants.

// The address of each descriptor, in order.
const uint64_t *go_descriptors_list(struct go_descriptors *descriptors, size_t *count);
// That of "io/fs.PathError" or "*fs.PathError"; 0 unless exactly one type has the name.
uint64_t go_descriptors_find(struct go_descriptors *descriptors, const char *name);
// The types of the method whose code starts there, with its receiver first and with no names; or
// NULL. The linker keeps them only for methods that an interface or `reflect` could call.
const struct prototype *go_descriptors_method(struct go_descriptors *descriptors, uint64_t code);
