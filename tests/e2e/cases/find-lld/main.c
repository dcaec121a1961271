// lld packs its segments, so code is not page-aligned in the file and its address differs from its
// offset.
#include <stdio.h>

__attribute__((noinline)) int twice(int n) {
    return 2 * n;
}
__attribute__((noinline)) int twice_plus(int n, int extra) {
    return twice(n) + extra;
}

int main(int argc, char **argv) {
    (void)argv;
    printf("%d\n", twice_plus(argc + 20, argc + 4));
}
