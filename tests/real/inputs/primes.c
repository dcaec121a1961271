#include <stdbool.h>
#include <stdio.h>

static bool is_prime(int n) {
    int divisor = 2;
    while (divisor * divisor <= n && n % divisor)
        divisor++;
    return divisor * divisor > n;
}

int main(void) {
    int count = 0;
    for (int n = 2; n < 200; n++)
        count += is_prime(n);
    printf("%d primes\n", count);
    return 0;
}
