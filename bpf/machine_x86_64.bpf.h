// Reading the registers of x86-64.
#pragma once

#include "bpf/common.bpf.h"

// One at a time: the compiler would otherwise spill them all to the stack.
#define COPY(name, field) (((volatile __u64 *)to)[name] = *(volatile __u64 *)&from->field)

// Those up to CPU_SP, which are all that most sites want.
static __always_inline void copy_first_registers(const struct pt_regs *from, __u64 *to) {
    COPY(CPU_RAX, ax);
    COPY(CPU_RDI, di);
    COPY(CPU_RSI, si);
    COPY(CPU_RDX, dx);
    COPY(CPU_RCX, cx);
    COPY(CPU_R8, r8);
    COPY(CPU_R9, r9);
    COPY(CPU_RSP, sp);
}

static __always_inline void copy_other_registers(const struct pt_regs *from, __u64 *to) {
    COPY(CPU_RBX, bx);
    COPY(CPU_R10, r10);
    COPY(CPU_R11, r11);
    COPY(CPU_RBP, bp);
    COPY(CPU_R12, r12);
    COPY(CPU_R13, r13);
    COPY(CPU_R14, r14);
    COPY(CPU_R15, r15);
    COPY(CPU_RIP, ip);
}

#undef COPY

static __always_inline void copy_registers(const struct pt_regs *from, __u64 *to) {
    copy_first_registers(from, to);
    copy_other_registers(from, to);
}

// Whether a conditional jump with this condition code is taken.
static __always_inline bool condition_holds(const struct pt_regs *registers, __u8 condition) {
    __u64 flags = registers->flags;
    __u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    __u64 overflow = flags >> 11 & 1, less = sign ^ overflow;
    // Codes come in pairs, of which the odd one is the opposite.
    __u64 holding = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                    parity << 5 | less << 6 | (less | zero) << 7;
    return (holding >> (condition >> 1 & 7) ^ condition) & 1;
}

// BPF can't see vector registers, but the kernel saves them when it switches a thread out, and
// loads them only on the way back to user space. So wake a real-time thread of the tracer's on this
// CPU, through that CPU's ring, and wait to have been switched out.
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

static __noinline bool read_vector_registers(struct vector_registers *out) {
    if (!cause_switch())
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
