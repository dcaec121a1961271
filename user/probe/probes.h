// The loaded BPF programs, with their sites and rings. One thread adds and mutes sites, and opens
// and closes links; the other calls are for any thread.
#pragma once

#include <sys/types.h>

#include "plan/plan.h"
#include "probe/features.h"
#include "probe/ring.h"
#include "target/scope.h"

struct probes_options {
    struct features features;
    uint64_t ring_size; // a power of two
    bool follow_children;
    const struct notices *notices;
    unsigned sample_hz;        // 0 is no sampling
    bool no_calls;             // no site will be added for a traced process
    bool copies_stacks;        // some sites do, for --stack
    bool reads_at_exit;        // so every open call may keep several words of its entry
    const struct scope *scope; // or NULL
    bool shares_links;
    bool filtering; // some sites may have a filter
};

struct probes;

// Nothing is recorded until `probes_set_recording`.
MUST_USE struct error *probes_create(const struct probes_options *options, struct probes **probes);
// Close every link first.
void probes_destroy(struct probes *probes);
DEFINE_GUARD(struct probes *, probes_destroy)

const struct features *probes_features(const struct probes *probes);
// Holds `struct call_event`s.
struct ring *probes_call_ring(struct probes *probes);
// Holds the `struct control_event`s about threads and signals.
struct ring *probes_control_ring(struct probes *probes);

// While off, probes emit nothing.
void probes_set_recording(struct probes *probes, bool recording);

// Makes the site known to the kernel, if it is not yet. It must outlive the probes.
MUST_USE struct error *probes_add_site(struct probes *probes, const struct site *site);
// NULL if it was never added.
const struct site *probes_site(const struct probes *probes, uint32_t id);
void probes_mute_site(struct probes *probes, const struct site *site);
// By site id, below MAX_SITES: how often it has trapped, whether or not it sent an event.
const volatile uint64_t *probes_hit_counters(const struct probes *probes);

struct loss_counts {
    uint64_t calls;    // events that did not fit in the call ring
    uint64_t unplaced; // those of them that no thread's `struct loss` has
    uint64_t control;
};

struct thread_loss {
    uint32_t tid;
    struct loss loss;
};

typedef VEC(struct thread_loss) loss_list;

struct loss_counts probes_loss_counts(const struct probes *probes);
// Appends the losses that the call ring has not told of.
void probes_unreported_losses(struct probes *probes, loss_list *losses);
// False if the thread has lost nothing since its losses were last forgotten.
bool probes_find_loss(struct probes *probes, uint32_t tid, struct loss *loss);
void probes_forget_loss(struct probes *probes, uint32_t tid);
