// Type names as C and C++ spell them, built from the inside out.
#pragma once

#include "base/arena.h"
#include "types/type.h"

struct spelling {
    const char *text;
    size_t hole; // where a declaration puts its name
};

static inline struct spelling spelling_of(const struct type *type) {
    return (struct spelling){type->name, type->name_hole};
}

static inline struct spelling spell_word(const char *word) {
    return (struct spelling){word, strlen(word)};
}

// `sign` is "*", "&" or "&&".
struct spelling spell_pointer(struct arena *arena, struct spelling target, const char *sign);
struct spelling spell_qualified(struct arena *arena, struct spelling type, const char *qualifier);
// A `count` of 0 gives "[]".
struct spelling spell_array(struct arena *arena, struct spelling element, uint64_t count);
struct spelling spell_function(struct arena *arena, struct spelling result, const char *parameters);

// Appends the declaration of `declarator`, which may be NULL, as being of that type.
void spelling_add_declaration(struct buf *out, struct spelling type, const char *declarator);
