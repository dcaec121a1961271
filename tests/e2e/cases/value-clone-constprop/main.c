// gcc makes scale.constprop.0 without `factor`; DWARF keeps the constant and says where the rest
// went.
#include <stdio.h>

static __attribute__((noinline)) long scale(int factor, long value, long offset) {
    return value * factor + offset;
}

int main(int argc, char **argv) {
    printf("%ld\n", scale(12, argc + 4, argc + 99));
    printf("%ld\n", scale(12, argc + 6, argc + 199));
}
