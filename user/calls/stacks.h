// The open calls of every stack that pairing knows. A stack is held by its innermost call, from
// which `parent` leads outwards to higher frames.
#pragma once

#include "base/map.h"
#include "calls/pairing.h"

struct open_call {
    struct call call; // first, so that a `struct call *` leads back here
    struct open_call *older, *newer;
    struct buf storage;  // for the arguments and the tag
    uint64_t last_raise; // the exception that was last reported from within this call
};

// The highest stack pointer that a switch onto a stack has loaded, and when it last did. Whatever
// lay below it on that stack was dead by then. All zeros if there was no such switch.
struct stack_top {
    uint64_t pointer, time;
};

struct thread {
    struct process *process;
    uint32_t tid;
    struct call *stack, *signal_stack;
    struct stack_top top; // of `stack`
    struct buf fragments;
    struct numbered_stack *next_stack; // see `pairing_set_next_stack`
    uint64_t losses_seen;
    bool exiting; // it is being unwound by pthread_exit or cancellation
};

struct goroutine {
    struct call *stack;
    struct buf panic; // what it is panicking with
};

// A stack that no thread is running on.
struct parked_stack {
    struct call *stack;
    uint64_t pointer; // the stack pointer when it was left
    uint64_t time;    // when it was left
    struct stack_top top;
    bool doubtful; // a switch back to it may have been among lost events
};

struct process {
    uint32_t pid;
    struct process_facts facts;
    unsigned earlier_hazards;
    uint64_t hazards_since;
    struct map threads, goroutines, parked;
    struct map tags_by_id, tags_by_g; // see goroutine_tags.h
    struct map futures;               // see futures.h
    size_t parked_with_calls;
    uint64_t last_loss; // the time of its latest lost event
};

struct pairing {
    struct pairing_sink sink;
    struct decoder *decoder;
    struct map processes, threads;
    struct thread *last_thread;
    const struct off_cpu_time *off_cpu; // of the thread whose hit is being applied; or NULL
    struct open_call *oldest, *newest, *spare;
    uint64_t call_count, in_flight, future_count;
    struct buf scratch;
};

static inline struct open_call *open_call_of(const struct call *call) {
    return (struct open_call *)call;
}

static inline struct call_end end_unseen(const char *why, uint64_t time) {
    return (struct call_end){.ending = ENDING_UNSEEN, .time = time, .text = slice_of(why)};
}

static inline struct call_end end_raised(struct slice text, uint64_t time) {
    return (struct call_end){.ending = ENDING_RAISED, .time = time, .text = text};
}

// Made on first use; NULL if the process is unknown.
struct thread *thread_find(struct pairing *pairing, uint32_t pid, uint32_t tid);
// These two forget any calls that are still open, without ending them.
void thread_forget(struct pairing *pairing, struct thread *thread);
void process_forget(struct pairing *pairing, struct process *process);

// The goroutine in which a hit in Go code happened, made on first use.
struct goroutine *goroutine_find(struct thread *thread, const struct call_event *event);
// Frees it if there is nothing left to remember.
void goroutine_release(struct thread *thread, const struct call_event *event);

// Begins a call at an entry.
struct call *stack_push(struct pairing *pairing, struct call **stack, const struct hit *hit);
// Ends the innermost call.
void stack_pop(struct pairing *pairing, struct call **stack, const struct call_end *end);
// Ends the calls whose frames are below `frame`.
void stack_pop_below(struct pairing *pairing, struct call **stack, uint64_t frame,
                     const struct call_end *end);

// The stack that was left with about this stack pointer, or NULL.
struct parked_stack *parked_near(const struct process *process, uint64_t pointer);
// Ends the calls of a parked stack whose memory has been used again, and frees it.
void parked_abandon(struct pairing *pairing, struct process *process, struct parked_stack *parked,
                    uint64_t time);
// Parks the thread's stack, on which it had `pointer` (0 if it is empty and that is unknown), and
// puts the thread on a parked one, or with NULL on a new one.
void stack_switch(struct pairing *pairing, struct thread *thread, uint64_t pointer,
                  struct parked_stack *to, uint64_t time);

typedef void stack_visitor(struct pairing *pairing, struct call **stack, const void *argument);
// Visits the stacks that belong to no thread: the parked ones and the goroutines'.
void process_visit_loose_stacks(struct pairing *pairing, struct process *process,
                                stack_visitor *visit, const void *argument);
void process_visit_stacks(struct pairing *pairing, struct process *process, stack_visitor *visit,
                          const void *argument);
