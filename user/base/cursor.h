// Bounds-checked reading of little-endian binary input. A read past the end gives zeros and marks
// the cursor as failed, so a caller can read a whole structure and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct cursor {
    const unsigned char *data;
    size_t size;
    size_t at; // stays where the first failed read began
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size) {
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor) {
    return cursor->failed ? 0 : cursor->size - cursor->at;
}

void cursor_seek(struct cursor *cursor, uint64_t offset);
// NULL on failure.
const void *cursor_bytes(struct cursor *cursor, uint64_t count);
// A string that ends in a NUL within the input; NULL on failure.
const char *cursor_string(struct cursor *cursor);
// An integer of 1 to 8 bytes.
uint64_t cursor_unsigned(struct cursor *cursor, size_t size);
int64_t cursor_signed(struct cursor *cursor, size_t size);
uint64_t cursor_uleb128(struct cursor *cursor);
int64_t cursor_sleb128(struct cursor *cursor);

// NULL, or an error that says where in `what` a read failed.
MUST_USE struct error *cursor_check(const struct cursor *cursor, const char *what);
