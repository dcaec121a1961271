// Nothing has read these constants, so their pages are not mapped in yet: a read that cannot fault
// fails.
#include <stdio.h>

static const struct {
    char before[256 << 10], text[32], after[256 << 10];
} far = {.text = "far from everything"};

__attribute__((noipa)) int given(const char *text) {
    return text != NULL;
}

int main(void) {
    int count = given("a plain literal");
    count += given(far.text);
    printf("%d\n", count);
}
