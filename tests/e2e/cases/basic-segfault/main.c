// A segmentation fault three frames deep, after one round that returns.
#include <stdio.h>

__attribute__((noipa)) int load(const int *cell, int round) {
    return *cell + round;
}
__attribute__((noipa)) int lookup(const int *cell, int round) {
    return load(cell, round) + 10;
}
__attribute__((noipa)) int query(const int *cell, int round) {
    return lookup(cell, round) + 100;
}

int main(void) {
    int cell = 5;
    printf("%d\n", query(&cell, 1));
    fflush(stdout);
    printf("%d\n", query(NULL, 2));
}
