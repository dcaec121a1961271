// Takes the events of the call ring and the control ring, and the follower's updates, and gives
// them to the pipeline in the order in which they happened.
#pragma once

#include "follow/follower.h"
#include "record/affinity.h"
#include "record/captures.h"
#include "record/processes.h"

struct drain_parts {
    struct probes *probes;
    struct follower *follower;
    struct pipeline *pipeline;
    struct processes *processes;
    const struct notices *notices;
    struct captures *captures;
};

struct drain;

// The parts outlive it. It begins paused, although the record does not say so.
struct drain *drain_create(const struct drain_parts *parts);
void drain_destroy(struct drain *drain);

// Takes all that has happened so far, and accounts for what was lost.
void drain_now(struct drain *drain);
// The same, but it stops short of a stack that is still being unwound, for a while. Returns the
// time up to which all has been taken.
uint64_t drain_patiently(struct drain *drain);
// Where the events have been coming from.
struct affinity *drain_affinity(struct drain *drain);
// The events that did not fit in the call ring, so far.
uint64_t drain_lost(const struct drain *drain);

bool drain_is_paused(const struct drain *drain);
// Places the probes and begins to record, or with `paused` says that it does not.
void drain_start(struct drain *drain, bool paused);
// Each returns once the change is in effect.
void drain_pause(struct drain *drain);
void drain_resume(struct drain *drain);
// Removes the probes for good, takes the last events, and counts as lost what no line has yet.
// Returns when events ceased. The probes take longer to go, and no call is known to be open then.
uint64_t drain_stop(struct drain *drain);
