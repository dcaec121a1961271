// On whose behalf the kernel is running, on x86-64.
#pragma once

#include "bpf/arch/x86_64/syscalls.bpf.h"

// Whether a tracepoint was reached from the current thread's own system call, and not from an
// interrupt that happened to find the thread there. `context` is the program's argument, which lies
// on the stack in use. An interrupt of kernel code runs on a stack of its own, and one of user code
// has no system call's number.
static __always_inline bool is_in_own_syscall(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *registers = (const struct pt_regs *)bpf_task_pt_regs(task);
    if ((__s64)syscall_number(registers) < 0)
        return false;
    // The verifier lets only numbers be compared.
    __u64 numbers[3] = {(__u64)task->stack, (__u64)context, (__u64)registers};
    bpf_probe_read_kernel(numbers, sizeof numbers, numbers);
    return numbers[0] <= numbers[1] && numbers[1] < numbers[2];
}
