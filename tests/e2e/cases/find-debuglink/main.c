// The executable is stripped; its names and types are in the file that .gnu_debuglink names.
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) static int width(const char *word) {
    return (int)strlen(word) + 1;
}
__attribute__((noipa)) static int padding(const char *word, short column) {
    return column - width(word);
}

int main(void) {
    printf("%d\n", padding("linked", 4));
}
