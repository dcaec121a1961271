// Takes the events of the capture ring, has their stacks unwound, and joins each to the traced call
// that was open. All of this is for the draining thread.
#pragma once

#include "profile/unwinding.h"
#include "record/pipeline.h"

// What is done with the captures of one kind. Both callbacks are optional.
struct capture_handler {
    void *context;
    // Called in time order with the calls. `open` is the innermost traced call, or NULL. The stack
    // is there unless unwinding it has taken too long.
    void (*arrived)(void *context, struct stack_capture *capture, const struct call *open);
    // Called after that, as soon as the stack is there, and in the same order. `open` is NULL if
    // that is not at once.
    void (*unwound)(void *context, struct stack_capture *capture, const struct call *open);
    // How long later events may be held back so that the stack is there when it arrives.
    uint64_t patience;
    bool insists; // on having it then, even if a ring fills meanwhile
};

struct captures_options {
    struct probes *probes;
    struct pipeline *pipeline;
    struct debug_search search;
    bool has_clocks;
    pid_t child; // of `tracer run`, or 0
};

struct captures;

// What the options point at outlives it.
MUST_USE struct error *captures_create(const struct captures_options *options,
                                       struct captures **captures);
// The names in stacks end with it.
void captures_destroy(struct captures *captures);

void captures_set_handler(struct captures *captures, enum capture_kind kind,
                          const struct capture_handler *handler);
// For a process that was running before it was followed.
void captures_adopt(struct captures *captures, pid_t pid);
// Starts or stops the threads' clocks.
void captures_set_running(struct captures *captures, bool running);

// Empties the ring. All that happened before `now` is then waiting.
void captures_read(struct captures *captures, uint64_t now);
// The time up to which events can be taken without passing a stack that is worth waiting for.
uint64_t captures_ready_until(const struct captures *captures, uint64_t now);
// The time of the next capture that has not arrived, or UINT64_MAX. It is kept up to date.
const uint64_t *captures_next_time(const struct captures *captures);
// Hands on the captures up to that time, and the stacks that were late.
void captures_take(struct captures *captures, uint64_t until);
// Waits until all that has been read is unwound.
void captures_wait(struct captures *captures);

// How many samples and waits have been dropped.
uint64_t captures_lost(const struct captures *captures);
