// BPF can't see vector registers, but the kernel saves them when it switches a thread out, and
// loads them only on the way back to user space. So wake a real-time thread of the tracer's on this
// CPU, through that CPU's ring, and wait to have been switched out.
#pragma once

#include "bpf/common.bpf.h"

struct nudge_ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_SIZE);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1); // sized before loading
    __type(key, __u32);
    __array(values, struct nudge_ring);
} nudge_rings SEC(".maps");

enum {
    SWITCH_TIMEOUT_NS = 5 * 1000 * 1000,
    // In the XSAVE area.
    ST0_OFFSET = 32,
    XMM_OFFSET = 160,
    FEATURES_OFFSET = 512,
    FEATURE_X87 = 1,
    FEATURE_SSE = 2,
};

struct switch_wait {
    __u64 switches, deadline;
};

static __always_inline __u64 switch_count(void) {
    struct task_struct *task = bpf_get_current_task_btf();
    return task->nvcsw + task->nivcsw;
}

static long await_switch(__u32 round, struct switch_wait *wait) {
    offer_cpu();
    return switch_count() != wait->switches || bpf_ktime_get_ns() > wait->deadline;
}

static __noinline bool cause_switch(void) {
    __u32 cpu = bpf_get_smp_processor_id();
    void *ring = bpf_map_lookup_elem(&nudge_rings, &cpu);
    struct switch_wait wait = {switch_count(), bpf_ktime_get_ns() + SWITCH_TIMEOUT_NS};
    if (!ring)
        return false;
    bpf_ringbuf_output(ring, &cpu, sizeof cpu, BPF_RB_FORCE_WAKEUP);
    bpf_loop(1 << 20, await_switch, &wait, 0);
    return switch_count() != wait.switches;
}

VERIFIED_ONCE int read_vector_registers(struct vector_registers *out) {
    if (!out || !cause_switch())
        return false;
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fpu *fpu = (void *)task + bpf_core_type_size(struct task_struct);
    if (bpf_core_field_exists(task->thread.fpu))
        fpu = &task->thread.fpu;
    const void *area =
        (void *)BPF_CORE_READ(fpu, fpstate) + bpf_core_field_offset(struct fpstate, regs);
    __u64 features;
    if (bpf_probe_read_kernel(&features, sizeof features, area + FEATURES_OFFSET))
        return false;
    // A part whose bit is clear was not saved because it is all zeros; a failed read gives zeros.
    bpf_probe_read_kernel(out->st0, sizeof out->st0,
                          features & FEATURE_X87 ? area + ST0_OFFSET : NULL);
    if (!(features & FEATURE_SSE)) {
        bpf_probe_read_kernel(out->xmm, sizeof out->xmm, NULL);
        return true;
    }
    return bpf_probe_read_kernel(out->xmm, sizeof out->xmm, area + XMM_OFFSET) == 0;
}
