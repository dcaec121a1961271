// Three forked children make traced calls at once and exit; the parent makes one before and one
// after.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int square(int n) {
    return n * n;
}
__attribute__((noipa)) int child_work(int id) {
    return square(id) + 1;
}

int main(void) {
    int total = square(10), status;
    for (int id = 1; id <= 3; id++)
        if (fork() == 0)
            _exit(child_work(id));
    while (wait(&status) > 0)
        total += WIFEXITED(status) ? WEXITSTATUS(status) : 1000;
    printf("%d\n", total + square(20));
}
