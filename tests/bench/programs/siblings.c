// siblings COUNT CALLS: forks that many children, which sleep until it ends. After a line of input
// it makes the calls, and prints the nanoseconds that each took.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

// Built with a frame pointer and this barrier, it starts with a push.
__attribute__((noinline, weak)) long add(long a, long b) {
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
    return a + b;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            pause();
        }
    }
    puts("ready");
    fflush(stdout);
    getchar();

    long calls = strtol(argv[2], NULL, 10);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < calls; i++)
        add(i, 7);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double time = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
    printf("%.1f\n", time / (double)calls);
}
