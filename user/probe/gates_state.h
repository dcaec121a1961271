// What gates.c and catcher.c have in common.
#pragma once

#include "base/mailbox.h"
#include "probe/gates.h"
#include "probe/internal.h"
#include "target/seize.h"

// A thread that spins in a tracepoint can't be preempted, so there are two catchers on different
// CPUs: one of them is always elsewhere.
enum {
    MAX_CATCHERS = 2,
    FIRST_POLL_NS = 20 * MICROSECOND,
    LONGEST_POLL_NS = 2 * MILLISECOND,
    BACKSTOP_NS = 500 * MILLISECOND, // after `gate_hold_limit`
};

struct caught {
    struct hold hold; // first, so that a pointer to it leads back here
    struct catcher *catcher;
    struct seizure seizure;
    bool released, mattered;
    bool unproven;           // it had left the gate, so only its stack shows if it is still there
    bool spins;              // it is counted in the gates' `spinning`
    _Atomic bool in_time;    // it did not run on before it was released
    _Atomic unsigned unseen; // of a CONTROL_ATTACHING: the catchers that have yet to give way
};

struct catcher {
    struct gates *gates;
    int cpu;
    pthread_t thread;     // changes under the gates' lock
    struct mailbox inbox; // holds that are released, and CONTROL_ATTACHING ones
    VEC(struct caught *) holds;
    // Left by a thread that ends in order to let go, for the one that takes over.
    struct caught *request;
    pthread_t predecessor;
    pid_t predecessor_id;
};

struct gates {
    struct probes *probes;
    pthread_mutex_t lock; // for the ring, so that events are passed on in order
    struct ring ring;
    struct mailbox outbox;
    _Atomic size_t unsettled; // events taken from the ring, and not yet done with
    _Atomic bool seizing, stopping;
    struct catcher catchers[MAX_CATCHERS];
    size_t catcher_count;

    // The thread that takes the holds, and its CPUs. These are under the lock.
    pthread_t server;
    cpu_set_t server_cpus;
    bool has_server;
    size_t spinning; // holds whose threads spin for it
};

static inline struct tracer_bpf__bss *shared_with(const struct gates *gates) {
    return gates->probes->skeleton->bss;
}

static inline bool move_gate(struct gates *gates, uint32_t gate, enum gate_state from,
                             enum gate_state to) {
    __u64 base = (__u64)gate * GATE_STATES;
    return gate && __sync_bool_compare_and_swap(&shared_with(gates)->gate_states[gate % GATE_SLOTS],
                                                base + from, base + to);
}

void caught_destroy(struct gates *gates, struct caught *caught);
// For a hold that is released, and whose thread is no longer seized.
void caught_finish(struct gates *gates, struct caught *caught);

// A catcher's thread. It ends when the catcher itself is sent to its inbox.
void *catcher_work(void *argument);
