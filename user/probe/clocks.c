#include "probe/clocks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/order.h"
#include "base/units.h"
#include "probe/internal.h"
#include "probe/scheduler.h"
#include "probe/watch.h"
#include "target/procfs.h"

enum {
    MOST_CLOCKS = 4096,
    // The clocks are closed once so many rapid waits have come within a span of time, and are open
    // after a span in which that did not happen.
    MANY_RAPID_WAITS = 500,
    FIRST_SPAN_NS = 100 * MILLISECOND,
    SPAN_NS = 1000 * MILLISECOND,
};

typedef VEC(struct thread_clock {
    pid_t pid;
    int fd;
}) clock_list;

struct clocks {
    struct probes *probes;
    size_t most;
    bool ticks_suffice;
    uint64_t rapid_waits, span_end; // the count at the span's start; 0 before the first
    pthread_mutex_t lock;           // of the rest
    clock_list all;
    bool running;
};

static int open_clock(pid_t tid, struct perf_event_attr attributes) {
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.disabled = true;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

// The first event that is opened for a thread takes an RCU grace period, so this asks for one that
// can't be: the kernel refuses a thread that does not exist only after it has checked privileges.
int clocks_try(void) {
    AUTO_CLOSE int fd = open_clock(INT_MAX, (struct perf_event_attr){.sample_period = SECOND});
    return fd >= 0 || errno == ESRCH ? 0 : errno;
}

// A coarse clock moves once a tick. A CPU that is set aside with `nohz_full` may have no ticks.
static bool do_ticks_suffice(const struct probes *probes) {
    const struct tracer_bpf *skeleton = probes->skeleton;
    struct timespec tick;
    AUTO(buf_deinit) struct buf tickless = {0};
    error_destroy(io_read_path("/sys/devices/system/cpu/nohz_full", getpagesize(), &tickless));
    return skeleton->links.on_timer && scheduler_is_attached(probes) &&
           !strpbrk(buf_text(&tickless), "0123456789") &&
           clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 &&
           (uint64_t)tick.tv_nsec <= skeleton->rodata->sample_period;
}

struct clocks *clocks_create(struct probes *probes) {
    struct clocks *clocks = NEW(struct clocks);
    clocks->probes = probes;
    clocks->ticks_suffice = probes->skeleton->bss->only_ticks = do_ticks_suffice(probes);
    // Most descriptors are left for links and files.
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    clocks->most = MIN(files.rlim_cur / 4, (rlim_t)MOST_CLOCKS);
    pthread_mutex_init(&clocks->lock, NULL);
    return clocks;
}

static void close_all(struct clocks *clocks) {
    pthread_mutex_lock(&clocks->lock);
    AUTO(vec_deinit) clock_list closing = clocks->all;
    clocks->all = (clock_list){0};
    pthread_mutex_unlock(&clocks->lock);
    VEC_FOREACH (clock, &closing)
        close(clock->fd);
}

void clocks_destroy(struct clocks *clocks) {
    if (!clocks)
        return;
    close_all(clocks);
    free(clocks);
}

// Closing a clock also ends those that were inherited from it, so this waits until room is short.
static void close_ended(struct clocks *clocks) {
    for (size_t i = clocks->all.count; i--;) {
        if (kill(clocks->all.items[i].pid, 0) == 0 || errno != ESRCH)
            continue;
        close(clocks->all.items[i].fd);
        VEC_SWAP_REMOVE(&clocks->all, i);
    }
}

// How many of the process's threads may get a clock.
static size_t find_room(struct clocks *clocks, pid_t pid, size_t wanted) {
    pthread_mutex_lock(&clocks->lock);
    if (clocks->all.count + wanted > clocks->most)
        close_ended(clocks);
    size_t room = clocks->most - MIN(clocks->all.count, clocks->most);
    VEC_FOREACH (clock, &clocks->all)
        room = clock->pid == pid ? 0 : room;
    pthread_mutex_unlock(&clocks->lock);
    return MIN(room, wanted);
}

static void add_thread(struct clocks *clocks, pid_t pid, pid_t tid) {
    const struct tracer_bpf *skeleton = clocks->probes->skeleton;
    struct perf_event_attr attributes = {.sample_period = skeleton->rodata->sample_period,
                                         .inherit = true,
                                         .inherit_thread = !skeleton->rodata->follow_children};
    AUTO_CLOSE int fd = open_clock(tid, attributes);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(skeleton->progs.on_clock)))
        return;
    pthread_mutex_lock(&clocks->lock);
    if (clocks->running)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    VEC_PUSH(&clocks->all, (struct thread_clock){pid, take_fd(&fd)});
    pthread_mutex_unlock(&clocks->lock);
}

// The list is made before any clock, so no thread in it can have inherited one.
void clocks_add_process(struct clocks *clocks, pid_t pid) {
    if (clocks->probes->skeleton->bss->only_ticks)
        return;
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    threads.count = find_room(clocks, pid, threads.count);
    VEC_FOREACH (tid, &threads)
        add_thread(clocks, pid, *tid);
}

void clocks_set_running(struct clocks *clocks, bool running) {
    pthread_mutex_lock(&clocks->lock);
    clocks->running = running;
    VEC_FOREACH (clock, &clocks->all)
        ioctl(clock->fd, running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    pthread_mutex_unlock(&clocks->lock);
}

// A process that is forked meanwhile is not in the list, so none gets two clocks.
static void open_all(struct clocks *clocks) {
    AUTO(vec_deinit) pid_list pids = {0};
    watch_list(clocks->probes, &pids);
    VEC_FOREACH (pid, &pids)
        clocks_add_process(clocks, *pid);
}

void clocks_adapt(struct clocks *clocks, uint64_t now) {
    struct tracer_bpf__bss *shared = clocks->probes->skeleton->bss;
    uint64_t rapid_waits = __atomic_load_n(&shared->rapid_waits, __ATOMIC_RELAXED);
    bool is_rapid = rapid_waits - clocks->rapid_waits >= MANY_RAPID_WAITS;
    clocks->span_end = clocks->span_end ?: now + FIRST_SPAN_NS;
    if (!clocks->ticks_suffice || (!is_rapid && now < clocks->span_end))
        return;
    clocks->rapid_waits = rapid_waits;
    clocks->span_end = now + SPAN_NS;
    if (shared->only_ticks == is_rapid)
        return;
    __atomic_store_n(&shared->only_ticks, is_rapid, __ATOMIC_SEQ_CST);
    (is_rapid ? close_all : open_all)(clocks);
}
