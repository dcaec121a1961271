#include "record/affinity.h"

#include <string.h>

#include "base/units.h"

enum {
    WINDOW = 10 * MILLISECOND,
    // A CPU is busy if its events come closer than this; writing each takes about 1% of it.
    BUSY_SPACING = 20 * MICROSECOND,
};

void affinity_init(uint64_t now, struct affinity *affinity) {
    *affinity = (struct affinity){.window_start = now};
    sched_getaffinity(0, sizeof affinity->allowed, &affinity->allowed);
    affinity->chosen = affinity->allowed;
}

static void choose(struct affinity *affinity, const cpu_set_t *cpus) {
    if (!CPU_EQUAL(cpus, &affinity->chosen) && sched_setaffinity(0, sizeof *cpus, cpus) == 0)
        affinity->chosen = *cpus;
}

void affinity_deinit(struct affinity *affinity) {
    choose(affinity, &affinity->allowed);
}

void affinity_update(struct affinity *affinity, uint64_t now) {
    uint64_t elapsed = now - affinity->window_start;
    if (elapsed < WINDOW)
        return;
    cpu_set_t quiet = affinity->allowed;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (affinity->events[cpu] > elapsed / BUSY_SPACING)
            CPU_CLR(cpu, &quiet);
    choose(affinity, CPU_COUNT(&quiet) ? &quiet : &affinity->allowed);
    memset(affinity->events, 0, sizeof affinity->events);
    affinity->window_start = now;
}
