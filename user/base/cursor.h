// Bounds-checked reading of little-endian binary input. A read past the end gives zeros and marks
// the cursor as failed, so a caller can read a whole structure and check once.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

static inline void cursor_seek(struct cursor *cursor, uint64_t offset) {
    if (offset > cursor->size)
        cursor->failed = true;
    if (!cursor->failed)
        cursor->at = offset;
}

// NULL on failure.
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t count) {
    if (cursor->failed || !cursor->data || count > cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    cursor->at += count;
    return cursor->data + cursor->at - count;
}

// A string that ends in a NUL within the input; NULL on failure.
const char *cursor_string(struct cursor *cursor);

// An integer of 1 to 8 bytes.
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size) {
    const void *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, size < sizeof value ? size : sizeof value);
    return le64toh(value);
}

int64_t cursor_signed(struct cursor *cursor, size_t size);

// The slow path of cursor_uleb128().
uint64_t cursor_long_uleb128(struct cursor *cursor);

static inline uint64_t cursor_uleb128(struct cursor *cursor) {
    bool is_one_byte = cursor->data && cursor_left(cursor) && cursor->data[cursor->at] < 0x80;
    return is_one_byte ? cursor->data[cursor->at++] : cursor_long_uleb128(cursor);
}

int64_t cursor_sleb128(struct cursor *cursor);

// NULL, or an error that says where in `what` a read failed.
MUST_USE struct error *cursor_check(const struct cursor *cursor, const char *what);
