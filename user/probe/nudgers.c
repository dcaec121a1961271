#include "probe/nudgers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/vec.h"
#include "probe/pinned.h"
#include "probe/ring.h"

struct nudger {
    struct ring ring;
    int stop;
    pthread_t thread;
};

struct nudgers {
    int stop; // an eventfd
    VEC(struct nudger *) list;
};

// Being woken is the whole job.
static void *work(void *argument) {
    struct nudger *nudger = argument;
    struct pollfd waits[] = {{nudger->ring.fd, POLLIN, 0}, {nudger->stop, POLLIN, 0}};
    while (!waits[1].revents) {
        poll(waits, ARRAY_SIZE(waits), -1);
        ring_begin(&nudger->ring);
        nudger->ring.position = nudger->ring.limit;
        ring_end(&nudger->ring);
    }
    return NULL;
}

static struct error *add_nudger(struct nudgers *nudgers, int rings_map, int cpu, bool realtime) {
    AUTO_CLOSE int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "nudge", 0, 0, getpagesize(), NULL);
    AUTO_FREE struct nudger *nudger = NEW(struct nudger);
    nudger->stop = nudgers->stop;
    TRY(ring_init(ring, getpagesize(), &nudger->ring));
    struct error *error = pinned_thread_start(cpu, realtime, work, nudger, &nudger->thread);
    if (error) {
        ring_deinit(&nudger->ring);
        return error;
    }
    bpf_map_update_elem(rings_map, &cpu, &ring, BPF_ANY);
    take_fd(&ring);
    VEC_PUSH(&nudgers->list, TAKE(nudger));
    return NULL;
}

struct nudgers *nudgers_create(int rings_map, bool realtime) {
    struct nudgers *nudgers = NEW(struct nudgers);
    nudgers->stop = eventfd(0, EFD_CLOEXEC);
    for (int cpu = 0; nudgers->stop >= 0 && cpu < libbpf_num_possible_cpus(); cpu++)
        error_destroy(add_nudger(nudgers, rings_map, cpu, realtime));
    return nudgers;
}

void nudgers_destroy(struct nudgers *nudgers) {
    if (!nudgers)
        return;
    eventfd_write(nudgers->stop, 1);
    VEC_FOREACH (nudger, &nudgers->list) {
        pthread_join((*nudger)->thread, NULL);
        close((*nudger)->ring.fd);
        ring_deinit(&(*nudger)->ring);
        free(*nudger);
    }
    closep(&nudgers->stop);
    vec_deinit(&nudgers->list);
    free(nudgers);
}
