// The BPF programs on the scheduler's tracepoints, and what they know of each followed thread.
#pragma once

#include "bpf/waits.h"
#include "probe/probes.h"

struct tracer_bpf;

struct scheduled_thread {
    uint32_t tid;
    struct thread_waits waits;
};

typedef VEC(struct scheduled_thread) scheduled_threads;

enum scheduler_support {
    SCHEDULER_NONE,    // no waits can be recorded
    SCHEDULER_PARTIAL, // only a sleep within a system call gets its stack
    SCHEDULER_FULL,
};

// Looks for the tracepoints among the kernel's types, which takes about 2 ms and no privileges.
enum scheduler_support scheduler_find_support(const struct features *features);

// For probes.c, before and after it loads the programs. If a tracepoint refuses them, the second
// says so, and the recording goes on without waits.
void scheduler_configure(struct tracer_bpf *skeleton, const struct probes_options *options);
void scheduler_attach(struct probes *probes, const struct notices *notices);

// Whether waits are being recorded.
bool scheduler_is_attached(const struct probes *probes);
// Appends the threads that have left a CPU since then, or were added.
void scheduler_list(const struct probes *probes, scheduled_threads *threads);
// When the thread's present wait began; 0 if it is on a CPU, or unknown.
uint64_t scheduler_wait_start(const struct probes *probes, pid_t tid);
// Tells the kernel side of a thread that has been asleep since before it looked.
void scheduler_add_sleeper(struct probes *probes, pid_t pid, pid_t tid);
