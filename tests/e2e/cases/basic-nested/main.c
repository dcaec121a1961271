// Nested calls with no selection: the program's own functions, each under its caller.
#include <stdio.h>

static int square(int n) {
    return n * n;
}

static int sum_of_squares(int a, int b) {
    int first = square(a);
    return first + square(b);
}

static void show(int total) {
    printf("%d\n", total);
}

int main(void) {
    show(sum_of_squares(3, 4));
    return 0;
}
