// What the scheduler's BPF programs and user space agree on.
#pragma once

#include "bpf/shared.h"

enum wait_state {
    WAIT_SLEEP,
    WAIT_DISK,
    WAIT_QUEUED,
    WAIT_STATES,
};

enum {
    MAX_WAITING_THREADS = 1 << 16,
    NO_SYSCALL = -1,
    NEVER_SUMMED_NS = 1000 * 1000 * 1000, // a wait this long always gets an event of its own
};

// One wait, or several short ones together.
struct wait_sum {
    __u64 duration, count;
};

// What is known of one followed thread. Only the scheduler changes it, under its own locks.
struct thread_waits {
    struct off_cpu_time total;
    // These are of the wait in progress.
    __u64 left;  // when the thread left its CPU; 0 while it is on one
    __u64 woken; // when it was last woken or preempted, since its last wait ended; or 0
    __u32 state;
    __s32 syscall;
    __u32 waker_pid, waker_tid; // 0 unless a thread woke it
    __u64 stack_pointer;

    struct wait_sum unsent[WAIT_STATES];
    __u64 task; // the address of its task_struct, once it has been seen to leave a CPU
    __u32 pid;
    __u32 spread; // a random number, which keeps the sums out of step with the program's loops
};

// A thread was asleep until `woken`, and then waited for a CPU. Either part may be empty. One that
// is a sum has the other waits' time too, but the rest describes only the last of them. With a
// `woken` of 0 it is what was left of the sums of a thread that has exited.
struct wait_event {
    __u64 woken;
    __u64 asleep, queued;
    __u32 asleep_count, queued_count;
    __u32 state; // of the part that it was asleep
    __s32 syscall;
    __u32 waker_pid, waker_tid;
};
