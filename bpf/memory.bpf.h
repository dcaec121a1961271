// The system calls that change a followed process's memory in a way that matters to its probes.
// New code needs links. And the kernel puts breakpoints in every private read-only mapping of a
// probed file, while it knows nothing of those that the program has copied elsewhere.
#pragma once

#include "bpf/arch/arch.bpf.h"
#include "bpf/gates.bpf.h"
#include "bpf/scope.bpf.h"
#include "bpf/stamps.bpf.h"

enum {
    MAX_PROBED_FILES = 1 << 14,
    // Code that is copied to huge pages is made executable in pieces at least this large.
    LARGE_COPY = 1 << 20,
};

KEYED_TABLE(probed_inodes, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, MAX_PROBED_FILES, __u64, __u8);

VERIFIED_ONCE int has_watch(__u32 key, __u64 start, __u64 length) {
    const struct memory_watch *watch = bpf_map_lookup_elem(&memory_watches, &key);
#pragma nounroll
    for (__u32 i = 0; watch && i < MAX_WATCHED_RANGES && i < watch->count; i++)
        if (start < watch->ranges[i].end && watch->ranges[i].start < start + length)
            return true;
    return false;
}

static __always_inline bool is_watched(__u32 pid, __u64 start, __u64 length) {
    return has_watch(pid, start, length) ||
           (shares_links && has_watch(bystander_key(bpf_get_current_task()), start, length));
}

static __always_inline bool is_bystander(void) {
    __u32 key = bystander_key(bpf_get_current_task());
    return bpf_map_lookup_elem(&memory_watches, &key);
}

VERIFIED_ONCE int hold_for_range(enum control_kind kind, __u64 start, __u64 length) {
    struct control_event *event = begin_gate(bpf_get_current_task(), kind, 0);
    if (!event)
        return 0;
    event->range = (struct user_range){start, start + length};
    event->flags = kind == CONTROL_MOVING ? CONTROL_SPINS : 0;
    if (shares_links && is_bystander())
        event->flags |= CONTROL_BYSTANDER;
    hold_at_gate(event);
    return 0;
}

// The address of the struct file behind the current thread's descriptor, or 0.
static __always_inline __u64 file_of(__u32 descriptor) {
    const struct fdtable *table = TASK_READ(bpf_get_current_task(), files, fdt);
    __u64 file = 0;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

// Nothing but glibc's loader gives mmap this flag, which the kernel ignores.
static __always_inline bool is_by_loader(const struct pt_regs *registers) {
    return syscall_argument(registers, 3) & MAP_DENYWRITE;
}

// `stamp` is that of a file that was mapped as code, and 0 for one that was mapped as data.
VERIFIED_ONCE int hold_for_mapping(__u64 start, __u64 inode, __u64 stamp) {
    struct control_event *event =
        begin_gate(bpf_get_current_task(), stamp ? CONTROL_CODE_MAPPED : CONTROL_DATA_MAPPED, 0);
    if (!event)
        return true;
    const struct pt_regs *registers = own_registers();
    event->range = (struct user_range){start, start + syscall_argument(registers, 1)};
    event->inode = inode;
    event->file_stamp = stamp;
    event->flags = is_by_loader(registers) ? CONTROL_BY_LOADER : 0;
    if (shares_links && (__u32)inode == scope_inode)
        event->flags |= CONTROL_BYSTANDER;
    hold_at_gate(event);
    return true;
}

// After a private mapping of a file. False if it is of no interest.
VERIFIED_ONCE int hold_for_file(__u64 start, __u32 probed) {
    const struct pt_regs *registers = own_registers();
    bool is_code = syscall_argument(registers, 2) & PROT_EXEC;
    if (!is_code && (is_by_loader(registers) || !probed))
        return false;
    __u64 file = file_of(syscall_argument(registers, 4));
    __u64 inode = BPF_CORE_READ((struct file *)file, f_inode, i_ino);
    if (!is_code)
        return bpf_map_lookup_elem(&probed_inodes, &inode) && hold_for_mapping(start, inode, 0);
    __u64 stamp = file_stamp(file, STAMP_LIBRARY);
    // A probed process is held at every library, which may make its uretprobes unsafe.
    return (probed || !bpf_map_lookup_elem(&known_stamps, &stamp)) &&
           hold_for_mapping(start, inode, stamp);
}

// After a private mapping of a file, by any process. False unless it is the one with shared links.
VERIFIED_ONCE int hold_for_shared_file(__u64 start) {
    const struct pt_regs *registers = own_registers();
    __u64 file = file_of(syscall_argument(registers, 4));
    __u64 inode = BPF_CORE_READ((struct file *)file, f_inode, i_ino);
    if ((__u32)inode != scope_inode || visible_pid(bpf_get_current_task()) == tracer_pid)
        return false;
    bool is_code = syscall_argument(registers, 2) & PROT_EXEC;
    return hold_for_mapping(start, inode, is_code ? file_stamp(file, STAMP_LIBRARY) : 0);
}

// The id of the current process if it is probed, else 0.
VERIFIED_ONCE __u32 probed_pid(void) {
    __u32 pid = visible_pid(bpf_get_current_task());
    const __u32 *flags = bpf_map_lookup_elem(&processes, &pid);
    return flags && *flags & PROCESS_PROBED ? pid : 0;
}

static __always_inline void after_mmap(const struct pt_regs *registers, __u64 start) {
    __u64 length = syscall_argument(registers, 1), how = syscall_argument(registers, 3);
    bool is_private_file = !(how & (MAP_SHARED | MAP_ANONYMOUS));
    if (!is_private_file && !(how & MAP_FIXED) && !(syscall_argument(registers, 2) & PROT_EXEC))
        return;
    if (shares_links && is_private_file && hold_for_shared_file(start))
        return;
    const __u32 *flags = process_flags(bpf_get_current_task());
    if (!flags || *flags & PROCESS_IDLE ||
        (is_private_file && hold_for_file(start, *flags & PROCESS_PROBED)))
        return;
    if (is_watched(probed_pid(), start, length))
        hold_for_range(CONTROL_REMAPPED, start, length);
}

// A JIT makes memory executable all the time, so only a process's first few small ranges count.
VERIFIED_ONCE int may_hold_copy(__u32 pid, __u64 length) {
    struct memory_watch *watch = bpf_map_lookup_elem(&memory_watches, &pid);
    if (!watch || (length < LARGE_COPY && !watch->copy_checks))
        return false;
    watch->copy_checks -= watch->copy_checks > 0;
    return true;
}

static __always_inline void after_mprotect(const struct pt_regs *registers) {
    __u64 start = syscall_argument(registers, 0), length = syscall_argument(registers, 1);
    __u32 pid = probed_pid();
    if (is_watched(pid, start, length))
        hold_for_range(CONTROL_REMAPPED, start, length);
    else if (syscall_argument(registers, 2) & PROT_EXEC && may_hold_copy(pid, length))
        hold_for_range(CONTROL_MADE_EXECUTABLE, start, length);
}

static __always_inline void after_munmap(const struct pt_regs *registers) {
    __u64 start = syscall_argument(registers, 0), length = syscall_argument(registers, 1);
    if (is_watched(probed_pid(), start, length))
        hold_for_range(CONTROL_REMAPPED, start, length);
}

static __always_inline void after_madvise(const struct pt_regs *registers) {
    __u64 start = syscall_argument(registers, 0), length = syscall_argument(registers, 1);
    __u32 advice = syscall_argument(registers, 2);
    if ((advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED) &&
        is_watched(probed_pid(), start, length))
        hold_for_range(CONTROL_DISCARDED, start, length);
}

// Once the call returns, other threads run the copy, so it must be clean by then.
static __always_inline void before_mremap(const struct pt_regs *registers) {
    if (syscall_argument(registers, 3) & MREMAP_FIXED &&
        is_watched(probed_pid(), syscall_argument(registers, 4), syscall_argument(registers, 2)))
        hold_for_range(CONTROL_MOVING, syscall_argument(registers, 0),
                       syscall_argument(registers, 1));
}

static __always_inline void after_mremap(const struct pt_regs *registers, __u64 start) {
    __u64 length = syscall_argument(registers, 2);
    __u32 pid = probed_pid();
    if (is_watched(pid, start, length) ||
        is_watched(pid, syscall_argument(registers, 0), syscall_argument(registers, 1)))
        hold_for_range(CONTROL_REMAPPED, start, length);
}
