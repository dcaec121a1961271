// Forks, execs, names, fatal signals and exits of the followed processes. These programs run for
// every process of the machine, and leave the others alone.
#pragma once

#include "bpf/gates.bpf.h"

#include <bpf/bpf_tracing.h>

// Those that dump core: QUIT, ILL, TRAP, ABRT, BUS, FPE, SEGV, XCPU, XFSZ and SYS. The kernel ends
// a process for any other fatal signal without giving it to a thread.
#define CORE_SIGNALS                                                                               \
    (1U << 3 | 1U << 4 | 1U << 5 | 1U << 6 | 1U << 7 | 1U << 8 | 1U << 11 | 1U << 24 | 1U << 25 |  \
     1U << 31)

// The id of the task's process, or 0 if it is not followed.
static __always_inline __u32 followed_pid(task_address task) {
    __u32 pid = visible_pid(task);
    return bpf_map_lookup_elem(&processes, &pid) ? pid : 0;
}

SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, task_address parent, task_address child) {
    __u32 parent_pid = TASK_READ(child, tgid) == TASK_READ(parent, tgid) ? 0 : followed_pid(parent);
    if (!parent_pid)
        return 0;
    if (!follow_children)
        return send_control(child, CONTROL_FORK, parent_pid);
    __u32 pid = visible_pid(child), flags = 0;
    if (bpf_map_update_elem(&processes, &pid, &flags, BPF_ANY))
        __sync_fetch_and_add(&lost_control_events, 1);
    else
        hold_task(child, CONTROL_FORK, parent_pid);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, task_address task, int old_tid) {
    __u32 pid = followed_pid(task);
    if (!pid)
        return 0;
    if (pid == starting_pid)
        starting_pid = 0;
    // The thread may have taken over its leader's id.
    bpf_task_storage_delete(&threads, bpf_get_current_task_btf());
    hold_task(task, CONTROL_EXEC, old_tid != TASK_READ(task, tgid));
    return 0;
}

SEC("raw_tp/task_rename")
int BPF_PROG(on_rename, task_address task, const char *name) {
    if (!followed_pid(task))
        return 0;
    struct control_event *event = begin_control(&control_ring, task, CONTROL_THREAD_NAME, 1);
    if (event) {
        bpf_probe_read_kernel_str(event->name, sizeof event->name, name);
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    }
    return 0;
}

SEC("raw_tp/signal_deliver")
int BPF_PROG(on_signal, int number, void *info, struct k_sigaction *action) {
    task_address task = bpf_get_current_task();
    if (number < 32 && CORE_SIGNALS >> number & 1 && !BPF_CORE_READ(action, sa.sa_handler) &&
        followed_pid(task))
        send_control(task, CONTROL_SIGNAL, number);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, task_address task) {
    // Another thread may already have reported the end of the whole process.
    __u32 pid = followed_pid(task);
    struct task_struct *current = bpf_get_current_task_btf();
    if (!pid && !bpf_task_storage_get(&threads, current, NULL, 0))
        return 0;
    struct signal_struct *group = current->signal;
    bool together = group->flags & SIGNAL_GROUP_EXIT;
    bool alone = !together && !group->group_exec_task;
    send_control(task, CONTROL_THREAD_EXIT, !alone);
    if (alone && current->pid == current->tgid && group->live.counter)
        send_control(task, CONTROL_LEADER_EXIT, 0);
    // Several threads can find that none is left; one of them wins the delete.
    if (group->live.counter == 0 && bpf_map_delete_elem(&processes, &pid) == 0)
        send_control(task, CONTROL_PROCESS_EXIT,
                     together ? group->group_exit_code : current->exit_code);
    return 0;
}
