// Logs where the followed processes have code. A stack is unwound a moment after it was copied, and
// by then /proc may show another program, other libraries, or nothing.
#pragma once

#include "bpf/captures.bpf.h"
#include "bpf/stamps.bpf.h"

enum {
    MOST_PATH_STEPS = 128
};

__u64 lost_mappings;

// For all that has no path. `other` is the parent of a fork.
VERIFIED_ONCE int log_change(enum mapping_change change, __u32 pid, __u32 other, __u64 start,
                             __u64 end) {
    struct mapping_event *event =
        bpf_ringbuf_reserve(&capture_ring, offsetof(struct mapping_event, offset), 0);
    if (!event) {
        __sync_fetch_and_add(&lost_mappings, 1);
        return 0;
    }
    event->record = CAPTURE_RECORD_MAPPING;
    event->change = change;
    event->pid = pid;
    event->parent = other;
    event->range = (struct user_range){start, end};
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return 0;
}

struct path_walk {
    struct mapping_event *event;
    const struct dentry *dentry;
    const struct mount *mount;
};

static long add_path_name(__u32 index, struct path_walk *walk) {
    const struct dentry *dentry = walk->dentry;
    const struct mount *mount = walk->mount;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = BPF_CORE_READ(mount, mnt_parent);
        return walk->mount == mount;
    }
    __u64 used = walk->event->path_size;
    if (used >= MAPPING_PATH_SIZE)
        return 1;
    long size = bpf_probe_read_kernel_str(walk->event->path + used, MAPPING_NAME_SIZE,
                                          BPF_CORE_READ(dentry, d_name.name));
    walk->event->path_size += size > 0 ? size : 0;
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    return walk->dentry == dentry;
}

VERIFIED_ONCE int log_file(__u64 address, __u64 start, __u64 end, __u64 offset) {
    const struct file *file = (const struct file *)address;
    struct mapping_event *event = bpf_ringbuf_reserve(&capture_ring, sizeof *event, 0);
    if (!event) {
        __sync_fetch_and_add(&lost_mappings, 1);
        return 0;
    }
    event->record = CAPTURE_RECORD_MAPPING;
    event->change = MAPPING_FILE;
    event->range = (struct user_range){start, end};
    event->offset = offset;
    event->pid = visible_pid(bpf_get_current_task());
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    event->inode = BPF_CORE_READ(inode, i_ino);
    event->size = BPF_CORE_READ(inode, i_size);
    event->change_time = change_time(inode);
    event->path_size = 0;
    const void *mount = BPF_CORE_READ(file, f_path.mnt);
    struct path_walk walk = {event, BPF_CORE_READ(file, f_path.dentry),
                             mount - bpf_core_field_offset(struct mount, mnt)};
    bpf_loop(MOST_PATH_STEPS, add_path_name, &walk, 0);
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return 0;
}

struct found_mapping {
    __u64 file, start, end, page;
};

static long note_found_mapping(struct task_struct *task, struct vm_area_struct *mapping,
                               struct found_mapping *found) {
    found->file = (__u64)BPF_CORE_READ(mapping, vm_file);
    found->start = mapping->vm_start;
    found->end = mapping->vm_end;
    found->page = mapping->vm_pgoff;
    return 0;
}

// Logs the current process's mapping at `start`. If it is of no file, that is told as `otherwise`.
VERIFIED_ONCE int log_mapping(__u64 start, __u64 length, enum mapping_change otherwise) {
    struct found_mapping found = {0, start, start + length, 0};
    // The helper gives up while another thread changes the mappings.
    if (bpf_find_vma(bpf_get_current_task_btf(), start, note_found_mapping, &found, 0))
        otherwise = MAPPING_UNKNOWN;
    if (found.file)
        return log_file(found.file, found.start, found.end, found.page * CPU_PAGE_SIZE);
    return log_change(otherwise, visible_pid(bpf_get_current_task()), 0, found.start, found.end);
}

// The kernel itself maps the program, the loader in which it starts, and the vdso.
VERIFIED_ONCE int log_first_code(void) {
    task_address task = bpf_get_current_task();
    log_mapping(TASK_READ(task, mm, start_code), 0, MAPPING_ANONYMOUS);
    log_mapping(program_counter_of(own_registers()), 0, MAPPING_ANONYMOUS);
    return log_mapping((__u64)TASK_READ(task, mm, context.vdso), 0, MAPPING_VDSO);
}

// In mmap or mprotect. False unless the process is followed.
static __always_inline bool asks_for_code(const struct pt_regs *registers) {
    return syscall_argument(registers, 2) & PROT_EXEC && process_flags(bpf_get_current_task());
}

// After one of the system calls that can map code has succeeded, in any process.
static __always_inline void log_new_code(const struct pt_regs *registers, __u64 number,
                                         __u64 result) {
    if (asks_for_code(registers))
        log_mapping(number == SYSCALL_MMAP ? result : syscall_argument(registers, 0),
                    syscall_argument(registers, 1), MAPPING_ANONYMOUS);
}
