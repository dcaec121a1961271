// workers COUNT: forks that many workers. Once all are alive, each makes a few calls and ends.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "functions.h"

enum {
    CALLS = 10
};

// The read returns when the parent and every worker have closed their end of the pipe.
static int work(const int barrier[2]) {
    char byte;
    close(barrier[1]);
    if (read(barrier[0], &byte, 1) != 0)
        return 1;
    for (int i = 0; i < CALLS; i++)
        functions[i](i);
    return 0;
}

int main(int argc, char **argv) {
    int barrier[2];
    if (argc != 2 || pipe(barrier) != 0)
        return 2;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        pid_t worker = fork();
        if (worker <= 0)
            return worker == 0 ? work(barrier) : 1;
    }
    close(barrier[1]);
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed;
}
