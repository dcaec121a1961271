// A large result is written through a hidden pointer in rdi, so the arguments start at rsi.
#include <stdio.h>

struct box {
    long width, height, area;
};

__attribute__((noipa)) struct box make_box(long width, long height) {
    return (struct box){width, height, width * height};
}

int main(void) {
    printf("%ld\n", make_box(6, 7).area);
}
