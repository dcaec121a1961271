// A static executable: there is no loader to wait for, and one call comes before main.
#include <stdio.h>

static int early;

__attribute__((noipa)) int cube(int n) {
    return n * n * n;
}
__attribute__((noipa)) int add_cube(int total, int n) {
    return total + cube(n);
}
__attribute__((constructor)) static void setup(void) {
    early = cube(2);
}

int main(void) {
    printf("%d\n", add_cube(early, 3));
}
