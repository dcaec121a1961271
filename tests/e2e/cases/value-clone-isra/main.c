// gcc makes an .isra clone of area that takes the two members instead of the pointer, and no
// `unused` at all.
#include <stdio.h>

struct rect {
    long width, height;
};

static __attribute__((noinline)) long area(int unused, const struct rect *rect, long margin) {
    return rect->width * rect->height + margin;
}

int main(int argc, char **argv) {
    struct rect small = {argc + 5, argc + 6}, large = {argc + 19, argc + 29};
    printf("%ld\n", area(argc + 70, &small, argc + 99));
    printf("%ld\n", area(argc + 80, &large, argc + 199));
}
