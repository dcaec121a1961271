// The system calls of x86-64 that the tracer watches.
#pragma once

#include "bpf/program.bpf.h"

enum {
    SYSCALL_MMAP = 9,
    SYSCALL_MPROTECT = 10,
    SYSCALL_MUNMAP = 11,
    SYSCALL_MREMAP = 25,
    SYSCALL_MADVISE = 28,
    SYSCALL_PTRACE = 101,
    SYSCALL_PKEY_MPROTECT = 329,
    SYSCALL_URETPROBE = 335,
    SYSCALL_UPROBE = 336,
};

// These hold from the call's start until it has returned to user space.
static __always_inline __u64 syscall_number(const struct pt_regs *registers) {
    return registers->orig_ax;
}

static __always_inline bool is_in_syscall(const struct pt_regs *registers) {
    return (__s64)registers->orig_ax >= 0;
}

static __always_inline bool is_probe_syscall(__u64 number) {
    return number == SYSCALL_URETPROBE || number == SYSCALL_UPROBE;
}

// `index` is a constant from 0 to 5.
static __always_inline __u64 syscall_argument(const struct pt_regs *registers, int index) {
    return index == 0   ? registers->di
           : index == 1 ? registers->si
           : index == 2 ? registers->dx
           : index == 3 ? registers->r10
           : index == 4 ? registers->r8
                        : registers->r9;
}
