// What the two makers of types, the DWARF reader and the C parser, have in common.
#pragma once

#include "types/spelling.h"

enum {
    POINTER_SIZE = 8,
    MAX_ALIGNMENT = 1 << 20,
    MAX_DIMENSIONS = 16,
};

// No type is larger, so that sizes and offsets in bits can't overflow.
#define MAX_TYPE_SIZE (1ULL << 48)

struct type_target {
    const struct type *type; // NULL until loaded
    const struct type *(*load)(struct type_target *target);
};

extern const struct type type_void, type_unknown;

struct type *type_create(struct arena *arena, enum type_kind kind, struct spelling spelling,
                         uint64_t size);
// A copy under another spelling, as for a qualifier.
struct type *type_respell(struct arena *arena, const struct type *type, struct spelling spelling);
struct type *type_create_typedef(struct arena *arena, const struct type *type, const char *name);
struct type *type_create_pointer(struct arena *arena, const struct type *target);
// Of kind TYPE_UNKNOWN if it would be larger than MAX_TYPE_SIZE.
struct type *type_create_array(struct arena *arena, const struct type *element, uint64_t count);
struct type *type_create_complex(struct arena *arena, const struct type *part, const char *name);
void type_set_target(struct arena *arena, struct type *type, const struct type *target);
