// On whose behalf the kernel is running, on x86-64.
#pragma once

#include "bpf/arch/x86_64/syscalls.bpf.h"

enum {
    KERNEL_STACK_SIZE = 16 << 10 // at least; an unmapped page lies below each
};

// Whether a tracepoint was reached from the current thread's own system call, and not from an
// interrupt that happened to find the thread there. `context` is the program's argument, which lies
// on the stack in use. An interrupt of kernel code runs on a stack of its own, and one of user code
// has no system call's number.
static __always_inline bool is_in_own_syscall(void *context) {
    const struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    // The user registers lie at the top of the thread's own stack.
    return is_in_syscall(registers) && (__u64)registers - (__u64)context < KERNEL_STACK_SIZE;
}
