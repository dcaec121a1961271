// The stage of --slower-than. The sinks are not told of a call until it is kept: because it has
// taken that long, failed or will never end, or is a caller of one that is kept. What happens
// within a call waits with it.
#pragma once

#include "calls/pairing.h"
#include "sinks/sinks.h"

struct slow_calls_setup {
    uint64_t limit;
    bool thins; // samples and waits are thinned out
    struct pairing *pairing;
    struct sinks *sinks;
    // Tells the sinks of the entry of a call that has just been kept.
    void (*emit_entry)(void *context, const struct call *call);
    void *context;
};

struct slow_calls;

struct slow_calls *slow_calls_create(const struct slow_calls_setup *setup);
// Call it after pairing has been destroyed, and before the sinks are.
void slow_calls_destroy(struct slow_calls *slow);

void slow_calls_begin(struct slow_calls *slow, const struct call *call);
// Returns whether the call is kept, so that the sinks must be told of its exit.
bool slow_calls_end(struct slow_calls *slow, const struct call *call,
                    const struct exit_event *exit);
// For a call that pairing forgets while it is open.
void slow_calls_leave_open(struct slow_calls *slow, const struct call *call);
// Takes any other event, and tells the sinks of it now, later or never. `call` is as they expect.
void slow_calls_add(struct slow_calls *slow, const struct event *event, const struct call *call);

// Keeps the calls that have been open for the limit by `now`, on the monotonic clock.
void slow_calls_advance(struct slow_calls *slow, uint64_t now);
// Keeps the open calls of a process, or with 0 of all.
void slow_calls_keep_open(struct slow_calls *slow, uint32_t pid);
// Keeps all that are open, and holds nothing back from here on.
void slow_calls_finish(struct slow_calls *slow);
