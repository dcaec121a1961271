// The compiler keeps only clones, weigh.constprop.0 and total.isra.0, whose arguments have moved.
#include <stdio.h>

struct order {
    long id, price, quantity;
};

static __attribute__((noinline)) long weigh(long factor, long n) {
    return factor * n + 1;
}

static __attribute__((noinline)) long total(const struct order *order, long shipping) {
    return order->price * order->quantity + shipping;
}

int main(int argc, char **argv) {
    (void)argv;
    for (long n = argc; n <= argc + 1; n++) {
        struct order order = {n, 20 * n, n + 2};
        printf("%ld\n", weigh(7, n + 10));
        printf("%ld\n", total(&order, n + 4));
    }
}
