#include "base/buf.h"

#include <stdio.h>

#include <endian.h>

#include "base/alloc.h"
#include "base/order.h"

void buf_deinit(struct buf *buf) {
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t more) {
    buf->capacity = buf->length + more + buf->capacity + 64;
    buf->data = mem_resize(buf->data, buf->capacity, 1);
}

// Numbers are much of what a recording writes, so they go eight digits at a time.
enum {
    WORD_DIGITS = 8,
    WORD_LIMIT = 100000000,
};

// Returns the number's eight decimal digits, one in each byte, with the first in the lowest. Each
// step splits every group of digits in two, and divides by multiplying.
static uint64_t spread_digits(uint32_t number) {
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

// Appends the last `count` digits of what `spread_digits` returned. `count` is at least 1.
static void add_digits(struct buf *buf, uint64_t digits, unsigned count) {
    uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * (WORD_DIGITS - count));
    memcpy(buf_reserve(buf, sizeof text), &text, sizeof text);
    buf->length += count;
}

void buf_add_padded(struct buf *buf, uint64_t number, unsigned digits) {
    if (digits > WORD_DIGITS)
        buf_add_padded(buf, number / WORD_LIMIT, digits - WORD_DIGITS);
    if (digits)
        add_digits(buf, spread_digits(number % WORD_LIMIT), MIN(digits, WORD_DIGITS));
}

void buf_add_u64(struct buf *buf, uint64_t number) {
    uint64_t digits = spread_digits(number % WORD_LIMIT);
    unsigned zeros = 0;
    if (number < WORD_LIMIT)
        zeros = __builtin_ctzll(digits | 1ULL << 56) / 8;
    else
        buf_add_u64(buf, number / WORD_LIMIT);
    add_digits(buf, digits, WORD_DIGITS - zeros);
}

void buf_add_i64(struct buf *buf, int64_t number) {
    if (number < 0)
        buf_add_char(buf, '-');
    buf_add_u64(buf, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void buf_add_hex(struct buf *buf, uint64_t number) {
    unsigned digits = (67 - __builtin_clzll(number | 1)) / 4;
    buf_add_text(buf, "0x");
    char *start = buf_reserve(buf, digits);
    buf->length += digits;
    for (; digits; number >>= 4)
        start[--digits] = "0123456789abcdef"[number & 15];
}

void buf_printf(struct buf *buf, const char *format, ...) {
    // Most texts are short, and need no allocation. An argument may point into the buffer itself.
    char room[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(room, sizeof room, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < sizeof room) {
        buf_add_text(buf, room);
        return;
    }
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    buf_add_text(buf, text);
}

const char *buf_text(struct buf *buf) {
    *buf_reserve(buf, 1) = '\0';
    return buf->data;
}

char *buf_take(struct buf *buf) {
    buf_text(buf);
    char *text = buf->data;
    *buf = (struct buf){0};
    return text;
}
