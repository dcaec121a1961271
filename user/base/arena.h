// Memory that is freed all at once. All zeros is an empty arena.
#pragma once

#include <stddef.h>

#include "base/alloc.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

void arena_deinit(struct arena *arena);

// Zeroed, and aligned for any type.
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *memory, size_t size);
NEVER_NULL char *arena_string(struct arena *arena, const char *text);
NEVER_NULL char *arena_string_n(struct arena *arena, const char *text, size_t length);
NEVER_NULL char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
// A copy of a VEC's items.
#define ARENA_ITEMS(arena, vec) arena_copy(arena, (vec)->items, (vec)->count * sizeof *(vec)->items)
