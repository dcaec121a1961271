// From Linux 6.13 on, a pending uretprobe holds an SRCU lease, and no uprobe link on the machine
// finishes closing until that ends. A timer ends it after 100 ms, but each new uretprobe of the
// thread restarts the timer. So under a long call with busy callees, the lease never ends. This
// finds such calls, and the tracer then does without uretprobes for a moment.
#pragma once

#include "bpf/gates.bpf.h"

enum {
    LEASE_CHECK_NS = 300 * 1000 * 1000
};

// Whether one of the thread's `count` outermost pending uretprobes still has its lease.
VERIFIED_ONCE int has_lease_among(__u32 count) {
    if (!bpf_core_field_exists(struct return_instance, hprobe))
        return false;
    const struct uprobe_task *uprobes = TASK_READ(bpf_get_current_task(), utask);
    const struct return_instance *pending = BPF_CORE_READ(uprobes, return_instances);
    __u32 depth = BPF_CORE_READ(uprobes, depth);
#pragma nounroll
    for (__u32 i = 0; pending && i < MAX_URETPROBE_DEPTH; i++) {
        if (depth - i <= count && BPF_CORE_READ(pending, hprobe.state) == HPROBE_LEASED)
            return true;
        pending = BPF_CORE_READ(pending, next);
    }
    return false;
}

VERIFIED_ONCE int check_leases(__u32 old_count) {
    if (has_lease_among(old_count))
        pass_gate(begin_gate(bpf_get_current_task(), CONTROL_OLD_LEASE, 0));
    return 0;
}

// Call it at each entry that may get a uretprobe. `depth` is how many the thread has pending.
static __always_inline void watch_leases(struct thread_memory *state, __u32 depth) {
    if (!bpf_core_field_exists(struct return_instance, hprobe))
        return;
    if (depth < state->least_depth)
        state->least_depth = depth;
    if (state->event.time - state->leases_checked < LEASE_CHECK_NS)
        return;
    // The outermost `least_depth` have been pending since the last check.
    if (state->least_depth)
        check_leases(state->least_depth);
    state->least_depth = depth;
    state->leases_checked = state->event.time;
}
