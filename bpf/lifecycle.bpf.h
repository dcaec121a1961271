// Forks, execs, names, fatal signals and exits of the followed processes. These programs run for
// every process of the machine, and leave the others alone.
#pragma once

#include "bpf/crashes.bpf.h"
#include "bpf/debuggers.bpf.h"
#include "bpf/mappings.bpf.h"
#include "bpf/off_cpu.bpf.h"
#include "bpf/scope.bpf.h"
#include "bpf/stamps.bpf.h"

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

// Only the child of a probed process has breakpoints and needs links, so no other is held.
SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, task_address parent, task_address child) {
    if (shares_links)
        fork_bystander(parent, child);
    const __u32 *parent_flags =
        TASK_READ(child, tgid) == TASK_READ(parent, tgid) ? NULL : process_flags(parent);
    if (!parent_flags)
        return 0;
    __u32 pid = visible_pid(child), flags = *parent_flags & ~PROCESS_ROOT;
    if (follow_children && bpf_map_update_elem(&processes, &pid, &flags, BPF_ANY)) {
        __sync_fetch_and_add(&lost_control_events, 1);
        return 0;
    }
    if (follow_children)
        log_change(MAPPING_FORK, pid, visible_pid(parent), 0, 0);
    struct control_event *event = begin_gate(child, CONTROL_FORK, visible_pid(parent));
    if (!event)
        return 0;
    if (TASK_READ(child, mm) == TASK_READ(parent, mm))
        event->flags |= CONTROL_SHARES_MEMORY;
    if (has_debugger(child))
        event->flags |= CONTROL_HAS_DEBUGGER;
    if (follow_children && flags & PROCESS_PROBED)
        hold_at_gate(event);
    else
        pass_gate(event);
    return 0;
}

// False if the command line does not fit the event.
VERIFIED_ONCE int send_idle_exec(__u32 by_thread, __u64 file, __u64 directory) {
    task_address task = bpf_get_current_task();
    struct idle_exec *exec;
    if (TASK_READ(task, mm, arg_end) - TASK_READ(task, mm, arg_start) > sizeof exec->command)
        return false;
    exec = (void *)begin_control(&gate_ring, sizeof *exec, task, CONTROL_EXEC, by_thread);
    if (!exec)
        return true;
    exec->event.flags = CONTROL_IDLE;
    exec->event.file_stamp = file;
    exec->event.directory_stamp = directory;
    __u64 start = TASK_READ(task, mm, arg_start), size = TASK_READ(task, mm, arg_end) - start;
    bool read = size <= sizeof exec->command &&
                bpf_probe_read_user(exec->command, size, (const void *)start) == 0;
    exec->command_size = read ? size : 0;
    pass_gate(&exec->event);
    return true;
}

// Lets the exec pass if the tracer has found its program idle before, and knows its directory.
VERIFIED_ONCE int pass_idle_exec(__u32 by_thread, __u64 file, __u64 directory) {
    __u32 *flags = process_flags(bpf_get_current_task());
    const __u32 *idle_flags = bpf_map_lookup_elem(&known_stamps, &file);
    if (!flags || !idle_flags || *flags & (PROCESS_PROBED | PROCESS_ROOT) ||
        !bpf_map_lookup_elem(&known_stamps, &directory) ||
        !send_idle_exec(by_thread, file, directory))
        return false;
    *flags = *idle_flags;
    return true;
}

VERIFIED_ONCE int hold_exec(__u32 by_thread, __u64 file, __u64 directory, __u32 flags) {
    task_address task = bpf_get_current_task();
    struct control_event *event = begin_gate(task, CONTROL_EXEC, by_thread);
    if (!event)
        return 0;
    event->file_stamp = file;
    event->directory_stamp = directory;
    event->flags = flags;
    if (has_debugger(task))
        event->flags |= CONTROL_HAS_DEBUGGER;
    hold_at_gate(event);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, task_address task, int old_tid) {
    if (shares_links)
        forget_bystander(task);
    bool joins = (scope_inode || scope_cgroup) && !process_flags(task) && join_scope();
    __u32 *flags = process_flags(task);
    if (!flags)
        return 0;
    log_change(MAPPING_EXEC, visible_pid(task), 0, 0, 0);
    log_first_code();
    if (visible_pid(task) == starting_pid)
        starting_pid = 0;
    // The thread may have taken over its leader's id.
    bpf_task_storage_delete(&threads, bpf_get_current_task_btf());
    *tid_hint(task) = 0;
    __u32 by_thread = old_tid != TASK_READ(task, tgid);
    __u64 file = file_stamp((__u64)TASK_READ(task, mm, exe_file), STAMP_PROGRAM);
    __u64 directory = directory_stamp(task);
    *flags &= ~PROCESS_IDLE;
    if (runs_scope_file(task) || !pass_idle_exec(by_thread, file, directory))
        hold_exec(by_thread, file, directory, joins ? CONTROL_JOINS : 0);
    return 0;
}

SEC("raw_tp/task_rename")
int BPF_PROG(on_rename, task_address task, const char *name) {
    if (!followed_pid(task))
        return 0;
    struct control_event *event =
        begin_control(&control_ring, sizeof *event, task, CONTROL_THREAD_NAME, 1);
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
        followed_pid(task)) {
        send_crash((__u64)info);
        send_control(task, CONTROL_SIGNAL, number);
    }
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_exit, task_address task) {
    // Another thread may already have reported the end of the whole process.
    __u32 pid = followed_pid(task);
    struct task_struct *current = bpf_get_current_task_btf();
    if (shares_links && !current->signal->live.counter)
        forget_bystander(task);
    if (!pid && !bpf_task_storage_get(&threads, current, NULL, 0))
        return 0;
    struct signal_struct *group = current->signal;
    bool together = group->flags & SIGNAL_GROUP_EXIT;
    bool alone = !together && !group->group_exec_task;
    send_control(task, CONTROL_THREAD_EXIT, !alone);
    if (alone && current->pid == current->tgid && group->live.counter)
        pass_gate(begin_gate(task, CONTROL_LEADER_EXIT, 0));
    // Several threads can find that none is left; one of them wins the delete.
    if (group->live.counter || bpf_map_delete_elem(&processes, &pid))
        return 0;
    log_change(MAPPING_EXIT, pid, 0, 0, 0);
    struct control_event *event = begin_gate(
        task, CONTROL_PROCESS_EXIT, together ? group->group_exit_code : current->exit_code);
    if (event)
        event->cpu_time = group->sum_sched_runtime + current->se.sum_exec_runtime;
    pass_gate(event);
    return 0;
}
