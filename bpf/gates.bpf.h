// A gate holds a thread in the kernel, by spinning, until the tracer has seized it. Nothing is left
// to undo if the tracer dies.
#pragma once

#include "bpf/common.bpf.h"

RING(gate_ring, 1 << 20);

// The CPUs on which a real-time thread of the tracer's waits for gates, or -1.
int catcher_cpus[2] = {-1, -1};
__u32 gate_count;
__u64 gate_states[GATE_SLOTS];

// A tracepoint can't give up its CPU. If no other CPU has answered by now, it ends its wait so that
// the catcher on this one can run, which it does before the thread is back in user space.
enum {
    YIELD_AFTER_NS = 500 * 1000,
    // A thread that can't be seized gains less by that, so it does so only if no CPU seems left.
    LATE_YIELD_AFTER_NS = 10 * 1000 * 1000,
};

struct gate_wait {
    __u64 number, opened;
    __u32 yield_after;
};

static __always_inline __u64 *gate_slot(const struct gate_wait *wait) {
    return &gate_states[wait->number % GATE_SLOTS];
}

static __always_inline bool gate_is(const struct gate_wait *wait, enum gate_state state) {
    return *(volatile __u64 *)gate_slot(wait) == wait->number * GATE_STATES + state;
}

static __always_inline bool gate_is_over(const struct gate_wait *wait) {
    return gate_is(wait, GATE_RELEASED) || bpf_ktime_get_ns() - wait->opened > GATE_TIMEOUT_NS;
}

static long spin_atomic(__u32 round, struct gate_wait *wait) {
    int cpu = (int)bpf_get_smp_processor_id();
    if ((cpu == catcher_cpus[0] || cpu == catcher_cpus[1]) && gate_is(wait, GATE_WAITING))
        return bpf_ktime_get_ns() - wait->opened > wait->yield_after;
    return gate_is_over(wait);
}

static long spin_sleepable(__u32 round, struct gate_wait *wait) {
    offer_cpu();
    return gate_is_over(wait);
}

// Every task keeps its user registers at the same place in its kernel stack.
static __always_inline __u64 user_stack_pointer(task_address task) {
    long own = bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 place, pointer;
    bpf_probe_read_kernel(&place, sizeof place, &own); // as a number, for the verifier
    place -= (__u64)TASK_READ(bpf_get_current_task(), stack);
    const struct pt_regs *registers = TASK_READ(task, stack) + place;
    bpf_probe_read_kernel(&pointer, sizeof pointer, &registers->sp);
    return pointer;
}

// Starts an event about `task`, for one of the calls below to send; NULL if the ring is full.
static __always_inline struct control_event *begin_gate(task_address task, enum control_kind kind,
                                                        __u32 value) {
    struct control_event *event = begin_control(&gate_ring, sizeof *event, task, kind, value);
    if (event)
        event->stack_pointer = user_stack_pointer(task);
    return event;
}

// Sends the event, and holds nobody.
static __always_inline void pass_gate(struct control_event *event) {
    if (event)
        bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP);
}

// Sends the event. False if there is nothing to wait for.
static __always_inline bool open_gate(struct control_event *event, struct gate_wait *wait) {
    if (event && holding) {
        wait->number = __sync_fetch_and_add(&gate_count, 1) % 0x7fffffff + 1;
        wait->opened = event->time;
        wait->yield_after = event->flags & CONTROL_SPINS && catcher_cpus[1] >= 0
                                ? LATE_YIELD_AFTER_NS
                                : YIELD_AFTER_NS;
        *gate_slot(wait) = wait->number * GATE_STATES + GATE_WAITING;
        event->gate = wait->number;
    }
    pass_gate(event);
    return wait->number;
}

static __always_inline void expire_gate(const struct gate_wait *wait) {
    __u64 base = wait->number * GATE_STATES;
    __sync_val_compare_and_swap(gate_slot(wait), base + GATE_WAITING, base + GATE_EXPIRED);
    __sync_val_compare_and_swap(gate_slot(wait), base + GATE_CLAIMED, base + GATE_EXPIRED);
}

VERIFIED_ONCE int wait_atomic(__u64 number, __u64 opened, __u32 yield_after) {
    struct gate_wait wait = {number, opened, yield_after};
    bpf_loop(1 << 23, spin_atomic, &wait, 0);
    expire_gate(&wait);
    return 0;
}

// For tracepoints. The event is about the current thread, or its child that has not yet run.
static __always_inline void hold_at_gate(struct control_event *event) {
    struct gate_wait wait = {0};
    if (open_gate(event, &wait))
        wait_atomic(wait.number, wait.opened, wait.yield_after);
}

// For uprobes.
VERIFIED_ONCE int hold_current(enum control_kind kind) {
    struct gate_wait wait = {0};
    if (open_gate(begin_gate(bpf_get_current_task(), kind, 0), &wait)) {
        bpf_loop(1 << 23, spin_sleepable, &wait, 0);
        expire_gate(&wait);
    }
    return 0;
}
