#include "base/cursor.h"

#include <string.h>

const char *cursor_string(struct cursor *cursor) {
    size_t left = cursor_left(cursor);
    return cursor_bytes(cursor,
                        (left ? strnlen((const char *)cursor->data + cursor->at, left) : 0) + 1);
}

static int64_t sign_extend(uint64_t value, size_t bits) {
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

int64_t cursor_signed(struct cursor *cursor, size_t size) {
    return sign_extend(cursor_unsigned(cursor, size), size * 8);
}

static uint64_t read_leb128(struct cursor *cursor, size_t *bits) {
    uint64_t value = 0, byte;
    *bits = 0;
    do {
        byte = cursor_unsigned(cursor, 1);
        if (*bits < 64)
            value |= (byte & 0x7f) << *bits;
        *bits += 7;
    } while (byte & 0x80);
    return value;
}

uint64_t cursor_long_uleb128(struct cursor *cursor) {
    size_t bits;
    return read_leb128(cursor, &bits);
}

int64_t cursor_sleb128(struct cursor *cursor) {
    size_t bits;
    uint64_t value = read_leb128(cursor, &bits);
    return sign_extend(value, bits);
}

struct error *cursor_check(const struct cursor *cursor, const char *what) {
    if (!cursor->failed)
        return NULL;
    return error_create("%s is cut short or damaged at byte %zu of %zu", what, cursor->at,
                        cursor->size);
}
