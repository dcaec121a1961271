#include "probe/watch.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "probe/internal.h"

#define MAP_OF(probes, name) bpf_map__fd((probes)->skeleton->maps.name)

struct error *watch_follow(struct probes *probes, pid_t pid, uint32_t flags) {
    int failure = bpf_map_update_elem(MAP_OF(probes, processes), &pid, &flags, BPF_ANY);
    return failure ? error_errno(-failure, "can't follow process %d", pid) : NULL;
}

void watch_unfollow(struct probes *probes, pid_t pid) {
    bpf_map_delete_elem(MAP_OF(probes, processes), &pid);
    memset(probes->skeleton->bss->tid_hints, 0, sizeof probes->skeleton->bss->tid_hints);
}

bool watch_follows(const struct probes *probes, pid_t pid) {
    uint32_t flags;
    return bpf_map_lookup_elem(MAP_OF(probes, processes), &pid, &flags) == 0;
}

bool watch_follows_any(const struct probes *probes) {
    uint32_t pid;
    return bpf_map_get_next_key(MAP_OF(probes, processes), NULL, &pid) == 0;
}

void watch_list(const struct probes *probes, pid_list *pids) {
    AUTO_FREE uint32_t *flags = mem_zeroed(MAX_PROCESSES, sizeof *flags);
    uint32_t count = MAX_PROCESSES, position;
    VEC_RESERVE(pids, count);
    int failure = bpf_map_lookup_batch(MAP_OF(probes, processes), NULL, &position, pids->items,
                                       flags, &count, NULL);
    pids->count = !failure || failure == -ENOENT ? count : 0;
}

void watch_set_flags(struct probes *probes, pid_t pid, uint32_t flags) {
    bpf_map_update_elem(MAP_OF(probes, processes), &pid, &flags, BPF_EXIST);
}

void watch_await_exec(struct probes *probes, pid_t pid) {
    probes->skeleton->bss->starting_pid = pid;
}

void watch_set_holding(struct probes *probes, bool holding) {
    __atomic_store_n(&probes->skeleton->bss->holding, holding, __ATOMIC_SEQ_CST);
}

void watch_set_frozen(struct probes *probes, pid_t pid) {
    __atomic_store_n(&probes->skeleton->bss->frozen_pid, pid, __ATOMIC_SEQ_CST);
}

void watch_set_memory(struct probes *probes, pid_t pid, const struct memory_watch *watch) {
    bpf_map_update_elem(MAP_OF(probes, memory_watches), &pid, watch, BPF_ANY);
}

void watch_forget_memory(struct probes *probes, pid_t pid) {
    bpf_map_delete_elem(MAP_OF(probes, memory_watches), &pid);
}

void watch_set_bystander(struct probes *probes, pid_t pid, const struct memory_watch *watch) {
    if (watch->count)
        watch_set_memory(probes, pid + BYSTANDER_KEY, watch);
    else
        watch_forget_memory(probes, pid + BYSTANDER_KEY);
}

struct error *watch_add_inode(struct probes *probes, uint64_t inode) {
    int failure =
        bpf_map_update_elem(MAP_OF(probes, probed_inodes), &inode, &(uint8_t){1}, BPF_ANY);
    return failure ? error_errno(-failure, "can't watch one more probed file") : NULL;
}

bool watch_add_stamp(struct probes *probes, uint64_t stamp, uint32_t flags) {
    return bpf_map_update_elem(MAP_OF(probes, known_stamps), &stamp, &flags, BPF_ANY) == 0;
}
