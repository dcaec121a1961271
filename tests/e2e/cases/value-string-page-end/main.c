// The string is whole and readable, but a read of fixed size would run into the hole behind it.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096
};

__attribute__((noipa)) size_t measure(const char *text) {
    return strlen(text);
}

int main(void) {
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *text = strcpy(pages + PAGE - sizeof "at the edge", "at the edge");
    measure("first"); // whatever a first probe maps into the process must not fill the hole
    munmap(pages + PAGE, PAGE);
    printf("%zu\n", measure(text));
}
