// A child runs another executable, which holds one of the selected functions.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int decode(int status) {
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main(void) {
    int status;
    if (fork() == 0) {
        execl("./child", "child", "21", (char *)NULL);
        _exit(127);
    }
    wait(&status);
    printf("%d\n", decode(status));
}
