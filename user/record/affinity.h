// Keeps the thread that drains the ring off the CPUs where the program is making its calls. A
// scheduler may wake it there although another CPU is idle, and the program then waits for it.
#pragma once

#include <sched.h>
#include <stdint.h>

struct affinity {
    cpu_set_t allowed;            // to the tracer when it began
    cpu_set_t chosen;             // those of them that the thread now runs on
    uint32_t events[CPU_SETSIZE]; // from each CPU, in this window
    uint64_t window_start;
};

void affinity_init(uint64_t now, struct affinity *affinity);
// Gives the thread all of its CPUs back.
void affinity_deinit(struct affinity *affinity);

static inline void affinity_count_event(struct affinity *affinity, unsigned cpu) {
    affinity->events[cpu % CPU_SETSIZE]++;
}

// If a window has passed, moves the calling thread, and begins the next.
void affinity_update(struct affinity *affinity, uint64_t now);
