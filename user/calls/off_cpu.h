// How long each call was off the CPU. While a call's stack is running, `call->off_cpu` is what the
// thread's totals would have been at its entry. Otherwise it is the call's own share. `now` is the
// totals of the thread whose hit is being applied, or NULL where there are none.
#pragma once

#include "calls/pairing.h"

// Changes the one meaning into the other.
static inline void off_cpu_turn(struct call *call, const struct off_cpu_time *now) {
    call->off_cpu.blocked = now->blocked - call->off_cpu.blocked;
    call->off_cpu.queued = now->queued - call->off_cpu.queued;
}

static inline void off_cpu_begin(struct call *call, const struct off_cpu_time *now) {
    if (now)
        call->off_cpu = *now;
}

// For a fiber's stack, when it is left and when it is resumed, perhaps by another thread.
static inline void off_cpu_switch(struct call *stack, const struct off_cpu_time *now) {
    for (; stack && now; stack = stack->parent)
        off_cpu_turn(stack, now);
}

// A call whose end was not seen gets nothing. Nor does a goroutine's: no probe sees it leave its
// thread or come back, so the thread's waits may be those of others.
static inline void off_cpu_end(struct call *call, const struct call_end *end,
                               const struct off_cpu_time *now) {
    if (now)
        off_cpu_turn(call, now);
    bool is_known = now && !call->goroutine && (end->ending != ENDING_UNSEEN || end->is_exact);
    uint64_t duration = end->time - call->time;
    if (!is_known || call->off_cpu.blocked > duration ||
        call->off_cpu.queued > duration - call->off_cpu.blocked)
        call->off_cpu = (struct off_cpu_time){0};
}
