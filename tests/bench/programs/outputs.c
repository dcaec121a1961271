// outputs divide|lseek|read|inlined COUNT: makes that many calls, and prints the nanoseconds that
// each took.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Built with a frame pointer and this barrier, it starts with a push.
__attribute__((noinline, weak)) long divide(long a, long b, long *rest) {
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
    *rest = a % b;
    return a / b;
}

static volatile long sink;

static inline __attribute__((always_inline)) void inlined(long value) {
    sink = value;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10), rest = 0;
    int zeros = open("/dev/zero", O_RDONLY);
    char buffer[16];

    double start = now();
    if (strcmp(argv[1], "divide") == 0)
        for (long i = 0; i < count; i++)
            divide(i, 7, &rest);
    else if (strcmp(argv[1], "inlined") == 0)
        for (long i = 0; i < count; i++)
            inlined(i);
    else if (strcmp(argv[1], "lseek") == 0)
        for (long i = 0; i < count; i++)
            sink = lseek(-1, 0, SEEK_SET);
    else
        for (long i = 0; i < count; i++)
            sink = read(zeros, buffer, sizeof buffer);
    fprintf(stderr, "ns a call: %.1f\n", (now() - start) / (double)count);
}
