// A server whose workers each serve a request now and then. They print the time of day of each slow
// request that follows another: one alone may have met an interrupt.
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "functions.h"

enum {
    WORKERS = 8,
    CALLS_A_REQUEST = 400,
    PAUSE_MICROSECONDS = 50000,
};

// Several times what a request takes alone, and under half of what it takes with probes.
static const double SLOW_SECONDS = 250e-6;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void request(void) {
    for (int i = 0; i < function_count; i += function_count / CALLS_A_REQUEST)
        functions[i](i);
}

static void serve(void) {
    for (bool was_slow = false;;) {
        double start = now(CLOCK_THREAD_CPUTIME_ID);
        request();
        bool slow = now(CLOCK_THREAD_CPUTIME_ID) - start > SLOW_SECONDS;
        if (slow && was_slow)
            printf("%.3f\n", now(CLOCK_REALTIME));
        was_slow = slow;
        usleep(PAUSE_MICROSECONDS);
    }
}

int main(void) {
    setlinebuf(stdout);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0)
            serve();
    }
    pause();
}
