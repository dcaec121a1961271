// The ABI leaves the bits above a narrow integer unspecified; only the type's own width counts.
#include <stdio.h>

__attribute__((noipa)) long add(signed char a, short b, int c, unsigned char d, unsigned e) {
    return (long)a + b + c + d + e;
}

__attribute__((noipa)) short low_short(long n) {
    return n;
}

__attribute__((noipa)) int low_int(long n) {
    return n;
}

int main(void) {
    long (*volatile wide)(long, long, long, long, long) = (void *)add;
    printf("%ld\n", wide(0x11111111fffffffb, 0x22222222fffffed4, 0x33333333fffeee90,
                         0x44444444000000c8, 0x55555555ee6b2800));
    printf("%d\n", low_short(0x12345678fffe));
    printf("%d\n", low_int(0x1234fffffff9));
}
