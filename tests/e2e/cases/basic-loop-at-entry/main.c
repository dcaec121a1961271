// At -Os this loop jumps back to the function's first instruction.
#include <stdio.h>

__attribute__((noipa)) long drain(volatile long *level, long floor) {
    while (--*level > floor)
        continue;
    return *level * 2;
}

int main(void) {
    long level = 20;
    for (long floor = 15; floor > 0; floor -= 5)
        printf("%ld\n", drain(&level, floor));
}
