// The process leaves by _exit from inside two calls, so no exit handler runs.
#include <stdio.h>
#include <unistd.h>

__attribute__((noipa)) int check(int code) {
    if (code)
        _exit(code);
    return 1;
}

__attribute__((noipa)) int stage(int code) {
    return check(code) + 1;
}

int main(void) {
    printf("%d\n", stage(0));
    fflush(stdout);
    printf("%d\n", stage(7));
}
