// Processes that are not followed yet, and come into what --exe or --cgroup names; and bystanders,
// which map a file whose links are shared (see follow/sharing/bystanders.h).
#pragma once

#include "bpf/common.bpf.h"

enum {
    MAX_CGROUP_DEPTH = 32
};

// Set before loading; each is 0 unless it is in use. An inode is only the lower half of its number,
// with no device, so the tracer checks each match.
const volatile __u32 scope_inode;
const volatile __u64 scope_cgroup;
const volatile bool shares_links;
const volatile __u32 tracer_pid;

// By the id of a probed process, or that of a bystander plus BYSTANDER_KEY.
TABLE(memory_watches, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, MAX_PROCESSES, struct memory_watch);

static __always_inline bool runs_scope_file(task_address task) {
    return scope_inode && (__u32)TASK_READ(task, mm, exe_file, f_inode, i_ino) == scope_inode;
}

VERIFIED_ONCE int is_in_scope_cgroup(void) {
#pragma nounroll
    for (int level = 0; scope_cgroup && level < MAX_CGROUP_DEPTH; level++)
        if (bpf_get_current_ancestor_cgroup_id(level) == scope_cgroup)
            return true;
    return false;
}

// At the exec of the current process, which is not followed. True if it is from now on.
VERIFIED_ONCE int join_scope(void) {
    task_address task = bpf_get_current_task();
    if (!runs_scope_file(task) && !is_in_scope_cgroup())
        return false;
    __u32 pid = visible_pid(task), flags = PROCESS_ROOT | PROCESS_PROBED;
    if (!pid || bpf_map_update_elem(&processes, &pid, &flags, BPF_ANY) == 0)
        return pid != 0;
    __sync_fetch_and_add(&lost_control_events, 1);
    return false;
}

static __always_inline __u32 bystander_key(task_address task) {
    return visible_pid(task) + BYSTANDER_KEY;
}

static __always_inline void fork_bystander(task_address parent, task_address child) {
    __u32 key = bystander_key(parent);
    const struct memory_watch *watch = bpf_map_lookup_elem(&memory_watches, &key);
    key = bystander_key(child);
    if (watch)
        bpf_map_update_elem(&memory_watches, &key, watch, BPF_NOEXIST);
}

static __always_inline void forget_bystander(task_address task) {
    __u32 key = bystander_key(task);
    bpf_map_delete_elem(&memory_watches, &key);
}
