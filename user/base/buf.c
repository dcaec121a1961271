#include "base/buf.h"

#include "base/alloc.h"

void buf_deinit(struct buf *buf) {
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t more) {
    buf->capacity = buf->length + more + buf->capacity + 64;
    buf->data = mem_resize(buf->data, buf->capacity, 1);
}

void buf_add_padded(struct buf *buf, uint64_t number, unsigned digits) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char *start = buf_reserve(buf, digits);
    buf->length += digits;
    for (; digits >= 2; digits -= 2, number /= 100)
        memcpy(start + digits - 2, &pairs[number % 100 * 2], 2);
    if (digits)
        *start = (char)('0' + number % 10);
}

void buf_add_u64(struct buf *buf, uint64_t number) {
    unsigned digits = 1;
    for (uint64_t limit = 10; digits < 20 && number >= limit; limit *= 10)
        digits++;
    buf_add_padded(buf, number, digits);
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
    va_list arguments;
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
