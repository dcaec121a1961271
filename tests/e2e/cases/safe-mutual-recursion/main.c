// Two functions recurse 200 deep through pointers, so no call graph shows the cycle.
#include <stdio.h>

static long (*volatile next[2])(int);

__attribute__((noipa)) long ping(int n) {
    return next[1](n - 1) + 1;
}
__attribute__((noipa)) long pong(int n) {
    return n == 1 ? 0 : next[0](n - 1) + 1000;
}

int main(void) {
    next[0] = ping;
    next[1] = pong;
    printf("%ld\n", next[0](200));
}
