// clang drops `unused` from a static function, so `high` is in the second register; no suffix gives
// it away.
#include <stdio.h>

static __attribute__((noinline)) long width(long low, long unused, long high) {
    return high - low;
}

int main(int argc, char **argv) {
    printf("%ld\n", width(argc + 9, argc + 554, argc + 99));
    printf("%ld\n", width(argc + 19, argc + 665, argc + 299));
}
