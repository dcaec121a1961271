// Calls to a library's IFUNC reach the implementation, not the resolver.
#include <stdio.h>

long scale(long n);

int main(void) {
    for (long n = 1; n <= 3; n++)
        printf("%ld\n", scale(n));
}
