// Functions whose debug information is hard to read. Only the comments that name lines matter.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

struct pair {
    long first, second;
};

volatile int sink;
int counter = 3;

KEEP int spelled(const char *const *names, int (*pick)(void *, ...), uint8_t (*grid)[4], ...) {
    return pick(&grid, names);
}

KEEP void nothing(void) { // line: nothing
    sink++;
}

static KEEP long cloned(int unused, int scale, struct pair pair, int count) {
    sink = count;
    return scale * count + pair.first * pair.second;
}

KEEP int overwrites(int x, int y) {
    x++;
    y = 5;
    sink = x;
    return x + y;
}

static KEEP long replaces(int *dropped, long kept) {
    dropped = &counter;
    return *dropped + kept;
}

KEEP int with_cold_part(int x) {
    if (__builtin_expect(x == 77, 0)) {
        puts("rare");
        abort();
    }
    return x;
}

KEEP int twin_a(int a) {
    return sink * a + 77;
}

KEEP int twin_b(unsigned b) {
    return sink * b + 77;
}

int discarded(double never, double called) {
    return never * called;
}

static inline __attribute__((always_inline)) void store(long value) {
    sink = value; // line: store
}
// line: between

KEEP int marked(int n) { // line: marked
    short value = sink;
    // line: blank
    store(value + 1L); // line: call
    store(n);
    n += 1;
    sink = n + 2; // line: late
    return counter;
}

int main(int count, char **words) {
    struct pair pair = {count, sink};
    nothing();
    return spelled(0, (void *)words, 0) + cloned(1, 4, pair, count) + cloned(2, 4, pair, sink) +
           overwrites(count, sink) + with_cold_part(count) + twin_a(count) + twin_b(count) +
           marked(count) + replaces(&count, sink);
}
