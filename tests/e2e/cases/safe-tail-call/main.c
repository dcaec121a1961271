// A traced function ends by jumping to another, and so has no ret of its own.
#include <stdio.h>

__attribute__((noipa)) long scale(long n) {
    return n * 10;
}
__attribute__((noipa)) long scale_next(long n) {
    return scale(n + 1);
}

__attribute__((noipa)) long both(long n) {
    long first = scale_next(n);
    return first + scale(n);
}

int main(void) {
    printf("%ld\n", both(4));
    printf("%ld\n", both(6));
}
