// The other program, which calls its function at once and exits.
#include <stdlib.h>

__attribute__((noipa)) int convert(const char *text) {
    return atoi(text) * 2;
}

int main(int argc, char **argv) {
    return convert(argv[argc - 1]);
}
