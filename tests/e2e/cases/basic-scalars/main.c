// Integers of every width and sign, a C string and a void result, in optimised code.
#include <stdint.h>
#include <stdio.h>

#define KEEP __attribute__((noipa))

KEEP int64_t negatives(int8_t a, int16_t b, int32_t c, int64_t d) {
    return d - a - b - c;
}
KEEP uint64_t positives(uint8_t a, uint16_t b, uint32_t c, uint64_t d) {
    return d - a - b - c;
}

// The narrow results leave other bits set in the result register.
KEEP int8_t low_i8(int64_t n) {
    return (int8_t)n;
}
KEEP uint16_t low_u16(int64_t n) {
    return (uint16_t)n;
}
KEEP int32_t low_i32(int64_t n) {
    return (int32_t)n;
}

int printed;
KEEP void greet(const char *name) {
    printed += printf("hello %s\n", name);
}

int main(void) {
    printf("%ld\n", negatives(INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN));
    printf("%lu\n", positives(UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX));
    printf("%d\n", low_i8(0x1234fe));
    printf("%d\n", low_u16(-2));
    printf("%d\n", low_i32(0x7fffffffd));
    greet("world");
}
