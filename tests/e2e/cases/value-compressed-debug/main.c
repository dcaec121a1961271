// Names and types come from debug sections that must be inflated first.
#include <stdio.h>

enum colour {
    RED,
    GREEN,
    BLUE
};
struct pen {
    enum colour colour;
    int width;
};

__attribute__((noipa)) int draw(const struct pen *pen, const char *shape, int size) {
    puts(shape);
    return pen->width * size;
}

int main(void) {
    struct pen pen = {BLUE, 3};
    printf("%d\n", draw(&pen, "circle", -14));
}
