// A buffer's length counts elements, not bytes.
#include <stdio.h>

__attribute__((noipa)) long sum(int count, const int *values) {
    long total = 0;
    while (count--)
        total += values[count];
    return total;
}

__attribute__((noipa)) int brightness(const unsigned short *rgb) {
    return rgb[0] + rgb[1] + rgb[2];
}

int main(void) {
    int values[] = {10, -20, 0, 70000, 999};
    unsigned short pixels[] = {65535, 0, 128, 999};
    printf("%ld\n", sum(4, values));
    printf("%d\n", brightness(pixels));
}
