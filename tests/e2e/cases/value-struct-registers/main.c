// A struct of up to 16 bytes is packed into one or two registers, and later arguments move along.
#include <stdio.h>

struct point {
    int x, y;
};
struct span {
    long start, end;
};

__attribute__((noipa)) int scaled(struct point p, int factor) {
    return (p.x + p.y) * factor;
}

__attribute__((noipa)) long length(int unit, struct span s, int extra) {
    return (s.end - s.start) * unit + extra;
}

int main(void) {
    printf("%d\n", scaled((struct point){-3, 10}, 5));
    printf("%ld\n", length(2, (struct span){100, 5000000000}, 7));
}
