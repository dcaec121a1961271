// Samples of the running threads. Each thread has a clock of its own, a perf event that it inherits
// and that fires after each period of its CPU time. A process that lives for less than a period
// would never be seen that way. So until a thread's clock has fired, and where it has none, the
// thread is sampled when the scheduler's tick finds it running.
#pragma once

#include "bpf/captures.bpf.h"

enum {
    LONGEST_TICK_NS = 10 * 1000 * 1000,
    // What a clock's interrupt costs a thread, apart from the copy. It can't be timed from inside.
    CLOCK_INTERRUPT_NS = 7000,
};

struct thread_clock {
    __u64 ticked, ticked_in_kernel; // the CPU time that ticks have charged to the thread
    __u64 last_fired;               // its run time when its clock last fired, or 0
    bool is_named;                  // the tracer has been told its name
};

TABLE(thread_clocks, BPF_MAP_TYPE_TASK_STORAGE, BPF_F_NO_PREALLOC, 0, struct thread_clock);

// There are no clocks, or they are about to be closed: see probe/clocks.h.
bool only_ticks;

// False until the tracer's child has become the program.
static __always_inline bool is_sampled(void) {
    __u32 pid = visible_pid(bpf_get_current_task());
    return pid != starting_pid && bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline struct thread_clock *clock_of(struct task_struct *task) {
    return bpf_task_storage_get(&thread_clocks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

// A clock ends at the exec of a set-uid program, for one. The run time lags by up to a tick.
static __always_inline bool has_running_clock(const struct task_struct *task,
                                              const struct thread_clock *clock) {
    return !only_ticks && clock->last_fired &&
           task->se.sum_exec_runtime + 1 - clock->last_fired < 4 * sample_period + LONGEST_TICK_NS;
}

VERIFIED_ONCE int send_sample(struct thread_clock *clock, __u64 duration, __u32 flags) {
    if (clock && !clock->is_named) {
        clock->is_named = true;
        send_control(bpf_get_current_task(), CONTROL_THREAD_NAME, 0);
    }
    __u64 copy = copy_stack(MOST_STACK_BYTES);
    if (!copy) {
        __sync_fetch_and_add(&lost_captures, 1);
        return 0;
    }
    struct capture_event *event = begin_capture(bpf_get_current_task(), CAPTURE_SAMPLE, copy);
    if (event) {
        event->flags = flags;
        event->payload[0] = duration;
        submit_capture(event);
    }
    return 0;
}

SEC("perf_event")
int on_clock(const struct pt_regs *interrupted) {
    if (!recording || only_ticks || !is_sampled())
        return 0;
    __sync_fetch_and_add(&sampling_time, CLOCK_INTERRUPT_NS);
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_clock *clock = clock_of(task);
    // A sample stands for half a period on either side, and ticks have covered the first one's
    // past.
    __u64 duration = !clock || has_running_clock(task, clock) ? sample_period : sample_period / 2;
    if (clock)
        clock->last_fired = task->se.sum_exec_runtime + 1;
    send_sample(clock, duration, is_kernel_mode(interrupted) ? CAPTURE_IN_KERNEL : 0);
    return 0;
}

// The timer was the tick if it has charged the thread with some time, which also tells the mode.
SEC("raw_tp/hrtimer_expire_exit")
int on_timer(void *unused) {
    if (!is_sampled())
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_clock *clock = clock_of(task);
    if (!clock)
        return 0;
    __u64 tick = task->utime + task->stime - clock->ticked;
    bool in_kernel = task->stime != clock->ticked_in_kernel;
    // The first look at an old thread sees all of its life.
    bool is_past = !clock->ticked && tick > LONGEST_TICK_NS;
    clock->ticked += tick;
    clock->ticked_in_kernel = task->stime;
    if (!tick || is_past || !recording || has_running_clock(task, clock))
        return 0;
    if (tick >= sample_period || bpf_get_prandom_u32() % sample_period < tick)
        send_sample(clock, tick > sample_period ? tick : sample_period,
                    in_kernel ? CAPTURE_IN_KERNEL : 0);
    return 0;
}
