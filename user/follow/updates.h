// What the follower tells the thread that drains the rings. An update is sent before any thread
// that it concerns is let go, so it is there before the events that depend on it.
#pragma once

#include "base/arena.h"
#include "base/mailbox.h"
#include "base/map.h"
#include "calls/pairing.h"
#include "format/event.h"

enum update_kind {
    UPDATE_EVENT,      // `event` is for the record: a process, a gap, or functions with no probes
    UPDATE_FACTS,      // `facts` hold of the process from now on
    UPDATE_MUTED,      // `functions` have lost their probes for good, because of their cost
    UPDATE_UNWATCHED,  // no probe will see the end of those calls of `functions` that began early
    UPDATE_OPEN_CALLS, // asks which functions have open calls that began early
    UPDATE_UNUSED,     // no process has `files`; the answer is `follower_confirm_unused`
};

struct updated_function {
    const struct function_plan *plan;
    uint64_t rate; // of a muted one: calls a second
};

struct update {
    enum update_kind kind;
    // Its time, on the monotonic clock, and its pid are those of the update, whatever the kind. A
    // pid of 0 is every process.
    struct event event;
    int wait_status; // of a process that has exited
    struct process_facts facts;
    VEC(struct updated_function) functions;
    struct map files; // objects, by their addresses
    uint64_t early;   // a call began early if it began before this time
    struct arena arena;
};

// Its time is now.
struct update *update_create(enum update_kind kind, pid_t pid);
void update_destroy(struct update *update);
DEFINE_GUARD(struct update *, update_destroy)

struct updates {
    struct mailbox mailbox;
    const struct notices *notices;
    struct text_map problems; // those that have been told
};

MUST_USE struct error *updates_init(const struct notices *notices, struct updates *updates);
void updates_deinit(struct updates *updates);

// Takes over the update.
void updates_send(struct updates *updates, struct update *update);
// The same, but one that lists no function is dropped.
void updates_send_functions(struct updates *updates, struct update *update);

enum gap_end {
    GAP_CLOSED, // the probes are in place now
    GAP_LASTING,
};

void updates_send_gap(struct updates *updates, pid_t pid, uint64_t since, enum gap_end end,
                      const char *why);
// A `count` of 0 is not known.
void updates_send_unprobed(struct updates *updates, const char *file, size_t count);
// Tells the user of the error, unless that was done before, and destroys it. It may be NULL.
void updates_tell_problem(struct updates *updates, struct error *error);
// The same for an error that leaves the process without probes, which is a lasting gap too.
void updates_tell_gap(struct updates *updates, pid_t pid, uint64_t since, struct error *error);
