// The file is replaced by a newer build while this process runs.
#include <stdio.h>

__attribute__((noipa)) int quote(int units) {
    return units * 3;
}

int main(void) {
    puts("ready");
    fflush(stdout);
    getchar();
    for (int units = 1; units <= 2; units++)
        printf("%d\n", quote(units));
}
