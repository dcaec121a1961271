// Only six integers fit in registers; the rest lie above the return address, eight bytes each.
#include <stdio.h>

__attribute__((noipa)) long sum10(long a, int b, long c, int d, long e, int f, long g, int h,
                                  short i, long j) {
    return a + b + c + d + e + f + g + h + i + j;
}

int main(void) {
    printf("%ld\n", sum10(11, 22, 33, 44, 55, 66, 7000000000, -88, -99, 1010));
}
