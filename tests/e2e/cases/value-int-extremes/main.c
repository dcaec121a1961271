// Integers are exact at both ends of their range: no wrong sign, no detour through a double.
#include <inttypes.h>
#include <stdio.h>

__attribute__((noipa)) uint64_t largest(uint64_t a, uint32_t b) {
    return a > b ? a : b;
}

__attribute__((noipa)) int64_t smallest(int64_t a, int64_t b, int32_t c) {
    int64_t least = a < b ? a : b;
    return least < c ? least : c;
}

int main(void) {
    printf("%" PRIu64 "\n", largest(UINT64_MAX, UINT32_MAX));
    printf("%" PRIu64 "\n", largest(9007199254740993, 0));
    printf("%" PRId64 "\n", smallest(INT64_MIN, INT64_MAX, INT32_MIN));
}
