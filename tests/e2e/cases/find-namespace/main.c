// The process is pid 1 of its own namespace, and its files exist only in its own mounts.
#include <stdio.h>
#include <unistd.h>

int rate(int level);

__attribute__((noipa)) int charge(int level) {
    return rate(level) + 1;
}

int main(void) {
    printf("ready as pid %d\n", getpid());
    fflush(stdout);
    getchar();
    printf("%d\n", charge(4));
}
