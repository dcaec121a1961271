// How long each followed thread has been off its CPU. waits.bpf.h keeps the count, and each event
// of a call carries it, so that what a call waited is the difference between its two ends.
#pragma once

#include "bpf/common.bpf.h"
#include "bpf/waits.h"

const volatile bool tracks_waits;

// By thread id. Not task storage, since a raw tracepoint can get that only of the current task.
TABLE(thread_waits, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, MAX_WAITING_THREADS, struct thread_waits);

enum {
    MOST_READS = 4,
    TID_HINT_BITS = 12,
};

// Finding a task's id, and whether it is followed, takes several helpers. So the id of one that was
// found to be followed is left here. Tasks can share a place, and a hint may be wrong or 0.
__u32 tid_hints[1 << TID_HINT_BITS];

static __always_inline __u32 *tid_hint(task_address task) {
    return &tid_hints[task * 0x9e3779b97f4a7c15ULL >> (64 - TID_HINT_BITS)];
}

// The thread can be preempted here too, so the event's time is taken again until it fits the count.
VERIFIED_ONCE int refresh_off_cpu_time(struct thread_memory *state) {
    if (!state)
        return 0;
    __u32 tid = state->event.tid;
    const struct thread_waits *waits = bpf_map_lookup_elem(&thread_waits, &tid);
#pragma nounroll
    for (int i = 0; i < MOST_READS && state->switches != switch_count(); i++) {
        state->switches = switch_count();
        barrier();
        if (waits)
            state->off_cpu = waits->total;
        state->event.time = bpf_ktime_get_ns();
    }
    return 0;
}

// Appends the count to the payload. Call it once the event has its time.
static __always_inline void add_off_cpu_time(struct thread_memory *state) {
    if (!tracks_waits)
        return;
    if (state->switches != switch_count())
        refresh_off_cpu_time(state);
    __u64 used = state->used;
    if (used > FRAGMENT_SIZE)
        return;
    *(struct off_cpu_time *)&state->payload[used] = state->off_cpu;
    state->used = used + sizeof state->off_cpu;
    state->event.flags |= EVENT_OFF_CPU_TIME;
}
