// At -O0 the arguments are still in registers at entry; the frame slots that DWARF names are filled
// later.
#include <math.h>
#include <stdio.h>

__attribute__((noipa)) double blend(int count, double weight, long offset, float gain) {
    return count * weight + offset + gain;
}

__attribute__((noipa)) float halve(float x) {
    return x / 2;
}

__attribute__((noipa)) double negate(double x) {
    return -x;
}

int main(void) {
    printf("%g\n", blend(3, 2.5, -40, 0.25f));
    printf("%g\n", halve(0.2f));
    printf("%.17g\n", negate(0.1 + 0.2));
    printf("%g\n", negate(INFINITY));
    printf("%d\n", isnan(negate(NAN)) != 0);
}
