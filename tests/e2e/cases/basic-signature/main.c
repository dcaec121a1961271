// No debug information: the types come from the command line.
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) int spare(const char *path, long limit) {
    return (int)(limit - strlen(path));
}

int main(void) {
    printf("%d\n", spare("a.db", 10));
    printf("%d\n", spare("archive.tar", -5));
}
