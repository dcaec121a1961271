// Functions that start with endbr64, called directly and through a pointer; one is only endbr64 and
// ret.
#include <stdio.h>

__attribute__((noipa)) void nothing(void) {
}
__attribute__((noipa)) int triple(int n) {
    return 3 * n;
}

__attribute__((noipa)) int apply(int (*function)(int), int n) {
    nothing();
    return function(n) + 1;
}

int main(void) {
    printf("%d\n", triple(2));
    printf("%d\n", apply(triple, 5));
}
