#include "probe/freeze.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"
#include "probe/watch.h"
#include "target/procfs.h"
#include "target/seize.h"

enum {
    PATIENCE_NS = 500 * MILLISECOND,
    POLL_NS = 100 * MICROSECOND,
};

struct freeze {
    struct probes *probes;
    struct gates *gates;
    pid_t pid;
    pthread_t thread; // it seizes the threads, and they go on when it ends
    sem_t decided, ended;
    bool frozen;
};

// False if the thread may be running its own code. /proc gives the number of the system call that a
// thread is blocked in, "running", or -1 if it is blocked elsewhere.
static bool is_parked(pid_t tid) {
    struct process_status status;
    if (!procfs_status(tid, &status) || strchr("tZX", status.state))
        return true;
    AUTO(buf_deinit) struct buf call = {0};
    AUTO(error_destroyp) struct error *error = procfs_read(tid, "syscall", &call);
    return !error && call.length && call.data[0] >= '0' && call.data[0] <= '9';
}

// Returns whether every thread was parked already.
static bool seize_running(pid_t pid) {
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    bool parked = true;
    VEC_FOREACH (tid, &threads) {
        if (!is_parked(*tid)) {
            parked = false;
            // This fails if the thread is seized already, here or by a gate. It will stop soon.
            seize_begin(*tid, &(struct seizure){0});
        }
    }
    return parked;
}

static void *work(void *argument) {
    struct freeze *freeze = argument;
    pthread_setname_np(pthread_self(), GATE_THREAD_NAME);
    uint64_t deadline = clock_monotonic() + PATIENCE_NS;
    while (!(freeze->frozen = seize_running(freeze->pid)) && clock_monotonic() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    sem_post(&freeze->decided);
    struct timespec limit;
    clock_gettime(CLOCK_MONOTONIC, &limit);
    limit.tv_sec += (time_t)(gate_hold_limit / SECOND);
    sem_clockwait(&freeze->ended, CLOCK_MONOTONIC, &limit);
    return NULL;
}

static void thaw(struct freeze *freeze) {
    watch_set_frozen(freeze->probes, 0);
    gates_end_seizure(freeze->gates, 0);
    free(freeze);
}

struct freeze *freeze_begin(struct probes *probes, struct gates *gates, pid_t pid) {
    if (!gates_begin_seizure(gates, 0))
        return NULL;
    struct freeze *freeze = NEW(struct freeze);
    *freeze = (struct freeze){.probes = probes, .gates = gates, .pid = pid};
    sem_init(&freeze->decided, 0, 0);
    sem_init(&freeze->ended, 0, 0);
    watch_set_frozen(probes, pid);
    if (pthread_create(&freeze->thread, NULL, work, freeze)) {
        thaw(freeze);
        return NULL;
    }
    TEMP_FAILURE_RETRY(sem_wait(&freeze->decided));
    if (freeze->frozen)
        return freeze;
    freeze_end(freeze);
    return NULL;
}

void freeze_end(struct freeze *freeze) {
    sem_post(&freeze->ended);
    pthread_join(freeze->thread, NULL);
    thaw(freeze);
}
