// Leaves whose first instruction overwrites an argument register.
#include <stdio.h>

__attribute__((noipa)) long area_plus(long width, long height, long extra) {
    return width * height + extra;
}
__attribute__((noipa)) long masked_next(long bits, long mask) {
    return (bits & mask) + 1;
}

int main(void) {
    printf("%ld\n", area_plus(6, 7, 100));
    printf("%ld\n", masked_next(255, 12));
}
