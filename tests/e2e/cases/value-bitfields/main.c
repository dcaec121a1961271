// Bitfields start inside a byte, cross bytes, and keep their sign and their type.
#include <stdbool.h>
#include <stdio.h>

enum level {
    LOW,
    MIDDLE,
    HIGH
};

struct header {
    unsigned version : 3;
    int delta : 7;
    bool urgent : 1;
    enum level level : 2;
    unsigned long offset : 40;
};

__attribute__((noipa)) int by_value(struct header h) {
    return h.version + h.delta;
}

__attribute__((noipa)) long by_pointer(const struct header *h) {
    return h->offset;
}

int main(void) {
    struct header h = {5, -3, true, HIGH, 0x123456789a};
    printf("%d\n", by_value(h));
    printf("%ld\n", by_pointer(&h));
}
