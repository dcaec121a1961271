// The symbol scale is an IFUNC: its address is the resolver's, which picks the code that runs.
static volatile int prefer_shift = 1;

static long scale_by_shift(long n) {
    return n << 3;
}
static long scale_by_product(long n) {
    return n * 9 - 1;
}

static long (*pick_scale(void))(long) {
    return prefer_shift ? scale_by_shift : scale_by_product;
}

long scale(long n) __attribute__((ifunc("pick_scale")));
