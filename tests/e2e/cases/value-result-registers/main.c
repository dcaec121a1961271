// A result of up to 16 bytes comes back in one or two registers.
#include <stdio.h>

struct pair {
    int low, high;
};
struct division {
    long quotient, remainder;
};
struct range {
    double from, to;
};

__attribute__((noipa)) struct pair around(int n) {
    return (struct pair){n - 1, n + 1};
}

__attribute__((noipa)) struct division divide(long n, long d) {
    return (struct division){n / d, n % d};
}

__attribute__((noipa)) struct range widen(double x) {
    return (struct range){x - 0.5, x + 0.5};
}

int main(void) {
    printf("%d\n", around(-8).high);
    printf("%ld\n", divide(47, 5).remainder);
    printf("%g\n", widen(2.25).to);
}
