// calls add|describe COUNT THREADS: makes that many calls, and prints the nanoseconds that each
// took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct item {
    long id, price;
    int count, flags;
};

static long calls_each;

// Built with a frame pointer and this barrier, both functions start with a push.
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory")

__attribute__((noinline, weak)) long add(long a, long b) {
    KEEP_FRAME();
    return a + b;
}

__attribute__((noinline, weak)) long describe(const char *text, const struct item *item) {
    KEEP_FRAME();
    return text[0] + item->count;
}

static void *call_add(void *unused) {
    for (long i = 0; i < calls_each; i++)
        add(i, 7);
    return unused;
}

static void *call_describe(void *unused) {
    char text[65] = {0};
    memset(text, 'x', sizeof text - 1);
    for (long i = 0; i < calls_each; i++)
        describe(text, &(struct item){i, 1250, 3, 0});
    return unused;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    long threads = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (threads < 1 || threads > 2)
        return 2;
    calls_each = strtol(argv[2], NULL, 10) / threads;
    void *(*work)(void *) = strcmp(argv[1], "add") == 0 ? call_add : call_describe;

    double start = now();
    pthread_t other;
    if (threads == 2)
        pthread_create(&other, NULL, work, NULL);
    work(NULL);
    if (threads == 2)
        pthread_join(other, NULL);
    fprintf(stderr, "ns a call: %.1f\n", (now() - start) / (double)calls_each);
}
