// These two programs run at every system call on the machine, so they first look at its number.
#pragma once

#include "bpf/debuggers.bpf.h"
#include "bpf/mappings.bpf.h"
#include "bpf/memory.bpf.h"

#include <bpf/bpf_tracing.h>

enum {
    MAX_ERRNO = 4095,
    SYSCALLS_COUNTED_AT_ONCE = 251, // a prime, to keep out of step with a program's loops
};

// About how many the followed processes have made. The price of a probe includes its own.
__u64 watched_syscalls;
TABLE(uncounted_syscalls, BPF_MAP_TYPE_PERCPU_ARRAY, 0, 1, __u32);

// Only one in so many is looked at, and stands for them all.
static __always_inline void count_syscall(void) {
    __u32 only = 0, *uncounted = bpf_map_lookup_elem(&uncounted_syscalls, &only);
    if (!uncounted || ++*uncounted < SYSCALLS_COUNTED_AT_ONCE)
        return;
    *uncounted = 0;
    if (recording && process_flags(bpf_get_current_task()))
        __sync_fetch_and_add(&watched_syscalls, SYSCALLS_COUNTED_AT_ONCE);
}

// While this is set, no thread of that process comes back from a system call.
__u32 frozen_pid;

VERIFIED_ONCE int hold_if_frozen(void) {
    if (visible_pid(bpf_get_current_task()) == frozen_pid)
        hold_at_gate(begin_gate(bpf_get_current_task(), CONTROL_FROZEN, 0));
    return 0;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(on_syscall, void *unused, long number) {
    if (is_probe_syscall(number))
        return 0;
    count_syscall();
    if (number == SYSCALL_PTRACE)
        before_ptrace(own_registers());
    else if (number == SYSCALL_MREMAP && holding)
        before_mremap(own_registers());
    return 0;
}

SEC("raw_tp/sys_exit")
int BPF_PROG(on_syscall_return, void *unused, __u64 result) {
    const struct pt_regs *registers = own_registers();
    __u64 number = syscall_number(registers);
    if (frozen_pid)
        hold_if_frozen();
    if (is_probe_syscall(number))
        return 0;
    if (number == SYSCALL_PTRACE)
        after_ptrace((long)result);
    if (result >= (__u64)-MAX_ERRNO)
        return 0;
    if (number == SYSCALL_MMAP || number == SYSCALL_MPROTECT || number == SYSCALL_PKEY_MPROTECT)
        log_new_code(registers, number, result);
    if (!holding)
        return 0;
    switch (number) {
    case SYSCALL_MMAP:
        after_mmap(registers, result);
        break;
    case SYSCALL_MPROTECT:
    case SYSCALL_PKEY_MPROTECT:
        after_mprotect(registers);
        break;
    case SYSCALL_MUNMAP:
        after_munmap(registers);
        break;
    case SYSCALL_MADVISE:
        after_madvise(registers);
        break;
    case SYSCALL_MREMAP:
        after_mremap(registers, result);
        break;
    default:
        break;
    }
    return 0;
}
