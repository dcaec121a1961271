// A thread can have only one ptracer, and a uprobe swallows a debugger's breakpoint at the same
// address. So the tracer gives way to every other user of ptrace, and these tell it when to.
#pragma once

#include "bpf/arch/arch.bpf.h"
#include "bpf/gates.bpf.h"

enum {
    MAX_ATTACHING = 64
};

// Each side raises its own count and then reads the other's, so at least one of them gives way.
struct claims seized;    // by the tracer
struct claims requested; // by other programs, until their ptrace returns
// What each of those asks for, by the kernel's own id of the thread that asks.
TABLE(attaching, BPF_MAP_TYPE_HASH, 0, MAX_ATTACHING, __u32);

// Of this tracer or another.
VERIFIED_ONCE int is_gate_thread(task_address task) {
    const union {
        char text[16];
        __u64 words[2];
    } wanted = {GATE_THREAD_NAME};
    __u64 name[2] = {0};
    bpf_core_read(name, sizeof GATE_THREAD_NAME, &((struct task_struct *)task)->comm);
    return name[0] == wanted.words[0] && name[1] == wanted.words[1];
}

static __always_inline bool has_debugger(task_address task) {
    return TASK_READ(task, ptrace) && !is_gate_thread((task_address)TASK_READ(task, parent));
}

static __always_inline bool is_attach(__u64 request) {
    return request == PTRACE_ATTACH || request == PTRACE_SEIZE;
}

// Whether the task numbers threads as the tracer does.
static __always_inline bool shares_namespace(task_address task) {
    struct pid *pid = TASK_READ(task, thread_pid);
    struct upid *upid = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
                        BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace;
}

// Makes the request wait until the tracer has let go of its target.
static __always_inline void before_ptrace(const struct pt_regs *registers) {
    task_address task = bpf_get_current_task();
    __u32 id = (__u32)bpf_get_current_pid_tgid();
    if (!is_attach(syscall_argument(registers, 0)) || is_gate_thread(task))
        return;
    // From another namespace, the target's id means nothing to the tracer.
    __u32 target = shares_namespace(task) ? syscall_argument(registers, 1) : 0;
    if (bpf_map_update_elem(&attaching, &id, &target, BPF_NOEXIST))
        return;
    claims_add(&requested, target, 1);
    if (!claims_may_have(&seized, target))
        return;
    struct control_event *event = begin_gate(task, CONTROL_ATTACHING, target);
    if (event)
        event->flags = CONTROL_SPINS;
    hold_at_gate(event);
}

// The kernel puts a new tracee first in its ptracer's list.
static __always_inline task_address newest_tracee(task_address task) {
    return (task_address)TASK_READ(task, ptraced.next) -
           bpf_core_field_offset(struct task_struct, ptrace_entry);
}

// Makes a new debugger wait until the probes of its tracee are gone.
VERIFIED_ONCE int after_ptrace(long result) {
    task_address task = bpf_get_current_task(), tracee = task;
    __u32 id = (__u32)bpf_get_current_pid_tgid();
    __u64 request = syscall_argument(own_registers(), 0);
    const __u32 *target = is_attach(request) ? bpf_map_lookup_elem(&attaching, &id) : NULL;
    if (target) {
        claims_add(&requested, *target, -1);
        bpf_map_delete_elem(&attaching, &id);
    }
    if (result || (request != PTRACE_TRACEME && !is_attach(request)) || is_gate_thread(task))
        return 0;
    if (request != PTRACE_TRACEME) {
        tracee = newest_tracee(task);
        // A leak checker stops its own program from a helper, and sets no breakpoint.
        if (TASK_READ(tracee, mm) == TASK_READ(task, mm))
            return 0;
    }
    if (!process_flags(tracee))
        return 0;
    bool is_stranger = !process_flags(task);
    struct control_event *event = begin_gate(task, CONTROL_DEBUGGED, visible_pid(tracee));
    if (event && is_stranger)
        event->flags = CONTROL_SPINS;
    hold_at_gate(event);
    return 0;
}
