// The names that an expression could have used, for the message about one that it did.
#pragma once

#include "types/type.h"

// All zeros is none.
struct known_names {
    struct buf names, types;
    size_t count;
};

void known_names_deinit(struct known_names *known);
// Either may be NULL. Only the first few dozen are kept.
void known_names_add(struct known_names *known, const char *name, const struct type *type);
// Adds "<what> are a, b" to the error, and their types; or nothing if there are none.
MUST_USE struct error *known_names_hint(struct error *error, const char *what,
                                        struct known_names *known);
