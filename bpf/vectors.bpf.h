// BPF can't see vector registers, but the kernel saves them when it switches a thread out, and
// loads them only on the way back to user space. So wake a real-time thread of the tracer's on this
// CPU, through that CPU's ring, and wait to have been switched out.
#pragma once

#include "bpf/arch/arch.bpf.h"
#include "bpf/common.bpf.h"

struct nudge_ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, CPU_PAGE_SIZE);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1); // sized before loading
    __type(key, __u32);
    __array(values, struct nudge_ring);
} nudge_rings SEC(".maps");

enum {
    SWITCH_TIMEOUT_NS = 5 * 1000 * 1000,
};

struct switch_wait {
    __u64 switches, deadline;
};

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
    return out && cause_switch() && copy_saved_vectors(out);
}
