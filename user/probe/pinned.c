#include "probe/pinned.h"

#include <sched.h>

enum {
    STACK_SIZE = 256 << 10
};

static cpu_set_t only(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    return cpus;
}

struct error *pinned_thread_start(int cpu, bool realtime, void *(*work)(void *), void *argument,
                                  pthread_t *thread) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    cpu_set_t cpus = only(cpu);
    pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
    if (realtime) {
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
        pthread_attr_setschedparam(&attributes,
                                   &(struct sched_param){.sched_priority = PINNED_PRIORITY});
    }
    int failure = pthread_create(thread, &attributes, work, argument);
    pthread_attr_destroy(&attributes);
    return failure ? error_errno(failure, "can't start a thread on CPU %d", cpu) : NULL;
}

void pinned_thread_move(pthread_t thread, int cpu) {
    cpu_set_t cpus = only(cpu);
    pthread_setaffinity_np(thread, sizeof cpus, &cpus);
}
