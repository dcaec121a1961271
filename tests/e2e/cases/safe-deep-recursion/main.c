// Recursion 1000 deep, far past the 64 returns that the kernel tracks for a thread.
#include <stdio.h>

__attribute__((noipa)) long sum_to(long n) {
    return n == 1 ? 1 : n + sum_to(n - 1);
}

int main(void) {
    printf("%ld\n", sum_to(1000));
}
