// A fixed-address executable: its addresses are not its file offsets.
#include <stdio.h>

__attribute__((noipa)) const char *parity(int n) {
    return n % 2 ? "odd" : "even";
}
__attribute__((noipa)) int describe(int n) {
    return printf("%d is %s\n", n, parity(n)) - 1;
}

int main(void) {
    describe(7);
    describe(10);
}
