// Logs new code for a recording that does not watch system calls, from two tracepoints that are
// passed only when memory is mapped. Both come before the change, so they log what is asked for.
// Where that leaves the address in doubt, the mapping is logged at the thread's next such change,
// and until then the tracer looks in /proc.
#pragma once

#include "bpf/mappings.bpf.h"
#include "bpf/memory.bpf.h"

#include <bpf/bpf_tracing.h>

// An address in the mapping that the thread has made last, if that is yet to be logged; or 0.
TABLE(unlogged_code, BPF_MAP_TYPE_TASK_STORAGE, BPF_F_NO_PREALLOC, 0, __u64);

static __always_inline __u64 *own_unlogged(__u64 flags) {
    return bpf_task_storage_get(&unlogged_code, bpf_get_current_task_btf(), NULL, flags);
}

static __always_inline __u64 asked_length(const struct pt_regs *registers) {
    return (syscall_argument(registers, 1) + CPU_PAGE_SIZE - 1) & -CPU_PAGE_SIZE;
}

VERIFIED_ONCE int log_range(enum mapping_change change, __u64 start, __u64 length) {
    return log_change(change, visible_pid(bpf_get_current_task()), 0, start, start + length);
}

// The current thread is in mmap, which will map this address.
VERIFIED_ONCE int log_request(__u64 start) {
    const struct pt_regs *registers = own_registers();
    if (syscall_argument(registers, 3) & MAP_ANONYMOUS)
        return log_range(MAPPING_ANONYMOUS, start, asked_length(registers));
    __u64 file = file_of(syscall_argument(registers, 4));
    if (file)
        log_file(file, start, start + asked_length(registers), syscall_argument(registers, 5));
    return 0;
}

// The new code will lie within the range, and probably at `address`.
VERIFIED_ONCE int log_later(__u64 start, __u64 length, __u64 address) {
    __u64 *unlogged = own_unlogged(BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (unlogged)
        *unlogged = address;
    return log_range(MAPPING_UNKNOWN, start, length);
}

SEC("raw_tp/mmap_lock_start_locking")
int BPF_PROG(on_mmap_lock, void *memory, bool to_write) {
    if (!to_write)
        return 0;
    __u64 *unlogged = own_unlogged(0);
    if (unlogged && *unlogged) {
        log_mapping(*unlogged, 0, MAPPING_ANONYMOUS);
        *unlogged = 0;
    }
    const struct pt_regs *registers = own_registers();
    __u64 number = syscall_number(registers), start = syscall_argument(registers, 0);
    bool protects = number == SYSCALL_MPROTECT || number == SYSCALL_PKEY_MPROTECT;
    if (!start || !(protects || number == SYSCALL_MMAP) || !asks_for_code(registers))
        return 0;
    if (protects)
        log_mapping(start, asked_length(registers), MAPPING_ANONYMOUS);
    else if (syscall_argument(registers, 3) & MAP_FIXED)
        log_request(start);
    else // a hint, which is followed only if the range is free
        log_later(start, asked_length(registers), start);
    return 0;
}

SEC("raw_tp/vm_unmapped_area")
int BPF_PROG(on_free_range, __u64 start, const struct vm_unmapped_area_info *search) {
    const struct pt_regs *registers = own_registers();
    if (syscall_number(registers) != SYSCALL_MMAP || start % CPU_PAGE_SIZE ||
        !asks_for_code(registers))
        return 0;
    // A longer range is sought for a mapping that is then aligned for huge pages.
    __u64 length = BPF_CORE_READ(search, length);
    if (length == asked_length(registers))
        log_request(start);
    else
        log_later(start, length, start + length - asked_length(registers));
    return 0;
}
