// A traced call that has begun and not yet ended.
#pragma once

#include "decode/hit_data.h"
#include "format/event.h"
#include "plan/plan.h"

// What the stages after pairing remember of a call. All zeros at its entry.
struct call_notes {
    // For its function's totals.
    uint64_t callee_time, nested_time; // directly beneath it; in the same function beneath it
    uint64_t functions;                // a bit for its function and those of its callers
    // For --slower-than.
    struct held_event *held;
    struct thinning *thinning;
    bool kept;
};

// What the polls of one future or coroutine share.
struct future {
    uint64_t number, start;
    const struct capture *capture; // of `arguments`; NULL if those were not seen
    struct hit_data arguments;
    struct slice tag; // JSON, or empty
    bool kept;        // for --slower-than
};

struct poll {
    struct future *future; // NULL if the call is no poll
    struct poll_place place;
    bool drops_kept; // the future that `place` drops was `kept`
    // From the call's end on.
    bool done;  // the future has ended with it
    bool stale; // what its exit read of the future was no longer its own
};

struct call {
    uint64_t id;
    const struct function_plan *function;
    struct call *parent;       // the nearest traced caller on the same stack, or NULL
    struct hit_data arguments; // as at entry; `function->entry->capture` gives them types
    uint64_t time;             // of the entry, on the monotonic clock
    uint64_t frame;
    uint64_t goroutine;           // or 0
    struct numbered_stack *stack; // of its callers, for --stack; or NULL. The call owns it.
    struct off_cpu_time off_cpu;  // once it has ended, how long it waited: see calls/off_cpu.h
    uint32_t pid, tid;
    uint16_t cpu;
    struct slice tag; // JSON; empty if it has none
    struct poll poll;
    struct call_notes notes;
};

// The arguments that are shown for a call: for a poll, those with which its future was made.
struct shown_arguments {
    const struct capture *capture;
    const struct hit_data *data;
};

static inline struct shown_arguments call_arguments(const struct call *call) {
    const struct future *future = call->poll.future;
    if (future && future->capture)
        return (struct shown_arguments){future->capture, &future->arguments};
    return (struct shown_arguments){call->function->entry->capture, &call->arguments};
}

// Only pairing may change a call, but for this part of it.
static inline struct call_notes *call_notes(const struct call *call) {
    return (struct call_notes *)&call->notes;
}
