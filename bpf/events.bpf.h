// Sending a thread's events, and accounting for those that don't fit.
#pragma once

#include "bpf/common.bpf.h"

enum {
    FILL_CHECK_BYTES = 1024
};

static const struct loss no_loss = {.lowest_frame = ~0ULL};

// Counts an event that concerned the frames from `lowest` to `highest`.
VERIFIED_ONCE int count_loss(__u64 lowest, __u64 highest) {
    task_address task = bpf_get_current_task();
    __u32 tid = visible_tid(task);
    bpf_map_update_elem(&losses, &tid, &no_loss, BPF_NOEXIST);
    struct loss *loss = bpf_map_lookup_elem(&losses, &tid);
    if (loss) {
        if (!loss->pid)
            loss->pid = visible_pid(task);
        if (lowest < loss->lowest_frame)
            loss->lowest_frame = lowest;
        if (highest > loss->highest_frame)
            loss->highest_frame = highest;
        loss->time = bpf_ktime_get_ns();
        __sync_fetch_and_add(&loss->total, 1);
    } else {
        __sync_fetch_and_add(&unplaced_events, 1);
    }
    __sync_fetch_and_add(&lost_events, 1);
    return 0;
}

// No event may follow a loss that the ring has not told of. False if there is still no room.
VERIFIED_ONCE int report_loss(const struct call_event *next) {
    if (!next)
        return false;
    __u32 tid = next->tid; // Linux 6.1 takes no key from an argument's memory
    struct loss *loss = bpf_map_lookup_elem(&losses, &tid);
    if (!loss || loss->reported == loss->total)
        return true;
    struct {
        struct call_event event;
        struct loss loss;
    } *report = bpf_ringbuf_reserve(&call_ring, sizeof *report, 0);
    if (!report)
        return false;
    report->event = *next;
    report->event.flags = EVENT_LOSS;
    report->loss = *loss;
    bpf_ringbuf_submit(report, BPF_RB_NO_WAKEUP);
    loss->reported = loss->total;
    loss->lowest_frame = no_loss.lowest_frame;
    loss->highest_frame = no_loss.highest_frame;
    return true;
}

// A wake-up costs more than the probe, so the tracer comes on a timer until the ring fills.
static __always_inline bool is_filling(struct thread_memory *state, __u32 size) {
    if (state->unchecked > size) {
        state->unchecked -= size;
        return false;
    }
    state->unchecked = FILL_CHECK_BYTES;
    return bpf_ringbuf_query(&call_ring, BPF_RB_AVAIL_DATA) > wakeup_mark;
}

// Sends the event with its payload so far, or marks it as dropped.
static __always_inline void send_payload(struct thread_memory *state) {
    __u64 size = state->used;
    state->used = 0;
    if (state->dropped || size > sizeof state->payload ||
        (lost_events && !report_loss(&state->event))) {
        state->dropped = true;
        return;
    }
    size += sizeof state->event;
    __u64 wakeup = is_filling(state, size) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    state->dropped = bpf_ringbuf_output(&call_ring, &state->event, size, wakeup) != 0;
    state->event.flags |= EVENT_CONTINUES;
}
