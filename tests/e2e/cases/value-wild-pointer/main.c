// The program never follows these pointers; a tracer that does must say that it could not.
#include <stdio.h>

struct item {
    int id;
    const char *name;
};

__attribute__((noipa)) int keep_text(const char *text, int slot) {
    return text ? slot : 0;
}

__attribute__((noipa)) int keep_item(const struct item *item, void *cookie) {
    return item && cookie;
}

int main(void) {
    struct item half = {7, (const char *)0x10};
    printf("%d\n", keep_text((const char *)0xdead0000, 3));
    printf("%d\n", keep_item((const struct item *)0xdeadbeefdeadbee8, (void *)0xabc0));
    printf("%d\n", keep_item(&half, NULL));
}
