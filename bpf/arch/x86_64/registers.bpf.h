// Reading the registers of x86-64.
#pragma once

#include "bpf/program.bpf.h"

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

// The address from which the current thread finds its thread-local variables.
static __always_inline __u64 thread_pointer(void) {
    return bpf_get_current_task_btf()->thread.fsbase;
}

static __always_inline __u64 stack_pointer_of(const struct pt_regs *registers) {
    return registers->sp;
}

static __always_inline __u64 program_counter_of(const struct pt_regs *registers) {
    return registers->ip;
}

static __always_inline bool is_kernel_mode(const struct pt_regs *registers) {
    return !(registers->cs & 3);
}

// Compiled Go code keeps its `g` here, and all Go code keeps it at this offset from the thread
// pointer, unless the program has other thread-local variables.
static __always_inline __u64 go_g_register(const struct pt_regs *registers) {
    return registers->r14;
}

enum {
    GO_G_THREAD_OFFSET = -8,
    STACK_RED_ZONE = 128, // below the stack pointer, and still the function's own
    // The ucontext_t that the kernel gives a signal's handler.
    SIGNAL_CONTEXT_ALIGNMENT = 16,
    SIGNAL_CONTEXT_STACK = 16,
    SIGNAL_CONTEXT_STACK_SIZE = 32,
    SIGNAL_CONTEXT_SP = 160,
};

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

enum {
    // In the XSAVE area.
    ST0_OFFSET = 32,
    XMM_OFFSET = 160,
    FEATURES_OFFSET = 512,
    FEATURE_X87 = 1,
    FEATURE_SSE = 2,
};

// The vector registers as the kernel saved them when it last switched this thread out.
static __always_inline bool copy_saved_vectors(struct vector_registers *out) {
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
    bpf_probe_read_kernel(out->float_stack, sizeof out->float_stack,
                          features & FEATURE_X87 ? area + ST0_OFFSET : NULL);
    if (!(features & FEATURE_SSE)) {
        bpf_probe_read_kernel(out->vectors, sizeof out->vectors, NULL);
        return true;
    }
    return bpf_probe_read_kernel(out->vectors, sizeof out->vectors, area + XMM_OFFSET) == 0;
}
