// A growable run of bytes, for building output. All zeros is an empty one.
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

struct buf {
    char *data;
    size_t length, capacity;
};

// Bytes that someone else owns.
struct slice {
    const char *data;
    size_t length;
};

void buf_deinit(struct buf *buf);
void buf_grow(struct buf *buf, size_t more);

// Room for `more` bytes at the end; the caller adds what it wrote to `length`.
static inline char *buf_reserve(struct buf *buf, size_t more) {
    if (__builtin_expect(!buf->data || buf->capacity - buf->length < more, 0))
        buf_grow(buf, more);
    return buf->data + buf->length;
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t length) {
    if (length)
        memcpy(buf_reserve(buf, length), bytes, length);
    buf->length += length;
}

static inline void buf_add_char(struct buf *buf, char c) {
    *buf_reserve(buf, 1) = c;
    buf->length++;
}

static inline void buf_add_text(struct buf *buf, const char *text) {
    buf_add(buf, text, strlen(text));
}

static inline struct slice buf_slice(const struct buf *buf) {
    return (struct slice){buf->data, buf->length};
}

static inline struct slice slice_of(const char *text) {
    return (struct slice){text, strlen(text)};
}

void buf_add_u64(struct buf *buf, uint64_t number);
void buf_add_i64(struct buf *buf, int64_t number);
// Exactly `digits` decimal digits, with zeros in front.
void buf_add_padded(struct buf *buf, uint64_t number, unsigned digits);
// "0x7f3a", in lower case.
void buf_add_hex(struct buf *buf, uint64_t number);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);

// The contents with a NUL after them, valid until the next change.
const char *buf_text(struct buf *buf);
// The same, handed over; the buffer is left empty.
char *buf_take(struct buf *buf);
