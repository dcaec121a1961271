// Stamps let the kernel side recognise the files and directories that the tracer has seen before,
// so that a process which uses only those needs no gate.
#pragma once

#include "bpf/common.bpf.h"

enum {
    MAX_STAMPS = 8192,
    STAMPED_PATH_DEPTH = 32,
    CTIME_NANOSECONDS_MASK = (1 << 30) - 1, // the kernel keeps flags above them
};

// What a file is used as. The same file has a different stamp for each.
enum stamp_use {
    STAMP_PROGRAM,
    STAMP_LIBRARY,
};

// Files in which nothing is selected, and directories whose paths the tracer knows. A program's
// value is the flags that a process gets when it executes that program.
KEYED_TABLE(known_stamps, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, MAX_STAMPS, __u64, __u32);

static __always_inline __u64 mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

// It changes when any directory on the way is renamed.
VERIFIED_ONCE __u64 path_stamp(__u64 mount, __u64 entry) {
    const struct dentry *dentry = (const struct dentry *)entry;
    __u64 hash = mix(mount, entry);
#pragma nounroll
    for (__u32 depth = 0; depth < STAMPED_PATH_DEPTH; depth++) {
        const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        if (parent == dentry)
            break;
        hash = mix(hash, BPF_CORE_READ(dentry, d_name.hash_len));
        dentry = parent;
    }
    return hash;
}

static __always_inline __u64 directory_stamp(task_address task) {
    const struct fs_struct *fs = TASK_READ(task, fs);
    return path_stamp((__u64)BPF_CORE_READ(fs, pwd.mnt), (__u64)BPF_CORE_READ(fs, pwd.dentry));
}

static __always_inline __u64 change_time(const struct inode *inode) {
    if (bpf_core_field_exists(inode->i_ctime_sec))
        return BPF_CORE_READ(inode, i_ctime_sec) << 32 |
               (BPF_CORE_READ(inode, i_ctime_nsec) & CTIME_NANOSECONDS_MASK);
    if (bpf_core_field_exists(inode->__i_ctime))
        return BPF_CORE_READ(inode, __i_ctime.tv_sec) << 32 |
               BPF_CORE_READ(inode, __i_ctime.tv_nsec);
    return BPF_CORE_READ(inode, i_ctime.tv_sec) << 32 | BPF_CORE_READ(inode, i_ctime.tv_nsec);
}

// `address` is that of a struct file. The result is never 0.
VERIFIED_ONCE __u64 file_stamp(__u64 address, enum stamp_use use) {
    const struct file *file = (const struct file *)address;
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u64 hash = path_stamp((__u64)BPF_CORE_READ(file, f_path.mnt),
                            (__u64)BPF_CORE_READ(file, f_path.dentry));
    hash = mix(hash, BPF_CORE_READ(inode, i_ino));
    hash = mix(hash, BPF_CORE_READ(inode, i_size));
    return mix(mix(hash, change_time(inode)), use) | 1;
}
