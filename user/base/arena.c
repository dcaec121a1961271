#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

enum {
    BLOCK_SIZE = 32 << 10
};

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

void arena_deinit(struct arena *arena) {
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

static char *add_block(struct arena *arena, size_t size) {
    struct arena_block *block = mem_zeroed(1, sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size) {
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    size = ((size ? size : 1) + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size > arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *memory, size_t size) {
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *arena_string_n(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_string(struct arena *arena, const char *text) {
    return arena_string_n(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    return arena_string(arena, text);
}
