// Two threads pass a byte back and forth on one CPU, with `steps` of work between two switches.
// Prints the seconds that it took.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];
static long rounds, steps;

// Each step waits for the last, so its speed hardly depends on what shares the core.
static void work(void) {
    unsigned long number = 3;
    for (long step = 0; step < steps; step++) {
        number *= number;
        __asm__ volatile("" : "+r"(number));
    }
}

static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1;) {
        work();
        if (write(back[1], &byte, 1) != 1)
            break;
    }
    return unused;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **words) {
    if (count != 3 || pipe(there) || pipe(back))
        return 1;
    rounds = strtol(words[1], NULL, 10);
    steps = strtol(words[2], NULL, 10);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    // Under this policy a wake-up preempts nobody, so a round is exactly two switches.
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    pthread_t other;
    pthread_create(&other, NULL, answer, NULL);
    double start = now();
    for (char byte = 0; rounds--;) {
        work();
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            return 1;
    }
    printf("%f\n", now() - start);
    return 0;
}
