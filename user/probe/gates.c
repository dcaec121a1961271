#include "probe/gates.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>

#include "base/clock.h"
#include "base/mailbox.h"
#include "base/order.h"
#include "probe/internal.h"
#include "probe/pinned.h"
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

static struct tracer_bpf__bss *shared_with(const struct gates *gates) {
    return gates->probes->skeleton->bss;
}

static bool move_gate(struct gates *gates, uint32_t gate, enum gate_state from,
                      enum gate_state to) {
    __u64 base = (__u64)gate * GATE_STATES;
    return gate && __sync_bool_compare_and_swap(&shared_with(gates)->gate_states[gate % GATE_SLOTS],
                                                base + from, base + to);
}

bool gates_begin_seizure(struct gates *gates) {
    __atomic_add_fetch(&shared_with(gates)->seized_count, 1, __ATOMIC_SEQ_CST);
    if (gates->seizing && !__atomic_load_n(&shared_with(gates)->attaching_count, __ATOMIC_SEQ_CST))
        return true;
    gates_end_seizure(gates);
    return false;
}

void gates_end_seizure(struct gates *gates) {
    __atomic_sub_fetch(&shared_with(gates)->seized_count, 1, __ATOMIC_SEQ_CST);
}

static void destroy_caught(struct gates *gates, struct caught *caught) {
    free((void *)caught->hold.command.data);
    free(caught);
    gates->unsettled--;
}

// ---- Catching ----

static void seize_thread(struct gates *gates, struct caught *caught) {
    const struct control_event *event = &caught->hold.event;
    // A thread that gave way to this one is still in the kernel. One that has long gone on may be
    // in a system call, which seizing would interrupt.
    bool waiting = move_gate(gates, event->gate, GATE_WAITING, GATE_CLAIMED);
    bool gave_way = event->gate && gates->probes->features.realtime &&
                    event->kind != CONTROL_DEEP &&
                    clock_monotonic() - event->time < GATE_TIMEOUT_NS;
    // If it is not seized, it goes on spinning until it is released or the gate expires.
    if (event->flags & CONTROL_SPINS || !(waiting || gave_way) || !gates_begin_seizure(gates))
        return;
    seize_begin((pid_t)event->tid, &caught->seizure);
    if (caught->seizure.state == SEIZE_NONE) {
        gates_end_seizure(gates);
        return;
    }
    caught->in_time = move_gate(gates, event->gate, GATE_CLAIMED, GATE_RELEASED);
    caught->unproven = !caught->in_time;
}

// The thread that asks spins meanwhile, perhaps on the other catcher's CPU, so both use this one.
static void ask_to_give_way(struct gates *gates, struct caught *request) {
    move_gate(gates, request->hold.event.gate, GATE_WAITING, GATE_CLAIMED);
    request->unseen = gates->catcher_count;
    for (size_t i = 0; i < gates->catcher_count; i++) {
        pinned_thread_move(gates->catchers[i].thread, sched_getcpu());
        mailbox_send(&gates->catchers[i].inbox, request);
    }
}

static void catch_event(struct catcher *catcher, struct slice record) {
    struct gates *gates = catcher->gates;
    struct caught *caught = NEW(struct caught);
    struct hold *hold = &caught->hold;
    memcpy(&hold->event, record.data, sizeof hold->event);
    gates->unsettled++;
    if (hold->event.kind == CONTROL_ATTACHING) {
        ask_to_give_way(gates, caught);
        return;
    }
    if (hold->event.flags & CONTROL_IDLE) {
        const struct idle_exec *exec = (const struct idle_exec *)record.data;
        hold->command =
            (struct slice){mem_copy(exec->command, exec->command_size), exec->command_size};
    }
    seize_thread(gates, caught);
    if (caught->seizure.state != SEIZE_NONE) {
        caught->catcher = catcher;
        VEC_PUSH(&catcher->holds, caught);
    } else if (gates->has_server && gates_is_holding(gates, hold)) {
        // The server may be queued behind the thread that spins, which can't be preempted.
        pinned_thread_move(gates->server, sched_getcpu());
        caught->spins = true;
        gates->spinning++;
    }
    mailbox_send(&gates->outbox, caught);
}

// False if the ring is empty.
static bool catch_next(struct catcher *catcher) {
    struct gates *gates = catcher->gates;
    struct slice record;
    pthread_mutex_lock(&gates->lock);
    ring_begin(&gates->ring);
    bool found = !gates->stopping && ring_peek(&gates->ring, &record);
    if (found) {
        catch_event(catcher, record);
        ring_advance(&gates->ring, record);
        ring_end(&gates->ring);
    }
    pthread_mutex_unlock(&gates->lock);
    return found;
}

// ---- Letting go ----

// For a hold that is released, and whose thread is no longer seized.
static void finish(struct gates *gates, struct caught *caught) {
    if (!caught->mattered || caught->in_time || caught->hold.missed) {
        destroy_caught(gates, caught);
        return;
    }
    caught->hold.missed = true;
    caught->catcher = NULL;
    mailbox_send(&gates->outbox, caught);
}

// With `now`, a stopped thread is let go although it has not been released.
static void advance(struct gates *gates, struct caught *caught, bool now) {
    struct seizure *seizure = &caught->seizure;
    if (seizure->state == SEIZE_NONE)
        return;
    if (seizure->state == SEIZE_STOPPING)
        seize_poll(seizure);
    if (seizure->state == SEIZE_STOPPED) {
        if (caught->unproven)
            caught->in_time = seize_stack_pointer(seizure) == caught->hold.event.stack_pointer;
        caught->unproven = false;
        bool overdue = clock_monotonic() - caught->hold.event.time > gate_hold_limit + BACKSTOP_NS;
        if (caught->released || now || overdue) {
            caught->in_time &= caught->released;
            seize_end(seizure);
        }
    }
    if (seizure->state == SEIZE_NONE)
        gates_end_seizure(gates);
}

// Returns whether any thread has yet to stop or die.
static bool advance_holds(struct catcher *catcher) {
    bool stopping = false;
    size_t kept = 0;
    VEC_FOREACH (item, &catcher->holds) {
        struct caught *caught = *item;
        advance(catcher->gates, caught, false);
        stopping |= caught->seizure.state == SEIZE_STOPPING;
        if (caught->released && caught->seizure.state == SEIZE_NONE)
            finish(catcher->gates, caught);
        else
            catcher->holds.items[kept++] = caught;
    }
    catcher->holds.count = kept;
    return stopping;
}

// ---- Giving way to a debugger ----

static void *work(void *argument);

static void finish_request(struct catcher *catcher, struct caught *request) {
    if (--request->unseen == 0) {
        move_gate(catcher->gates, request->hold.event.gate, GATE_CLAIMED, GATE_RELEASED);
        destroy_caught(catcher->gates, request);
    }
    pinned_thread_move(pthread_self(), catcher->cpu);
}

// A thread that has not yet stopped can't be detached, but the kernel lets go of it when its
// ptracer ends. So another thread takes this one's place. False if there is to be none.
static bool start_successor(struct catcher *catcher, struct caught *request) {
    struct gates *gates = catcher->gates;
    catcher->request = request;
    catcher->predecessor = pthread_self();
    catcher->predecessor_id = gettid();
    pthread_t successor;
    pthread_mutex_lock(&gates->lock);
    AUTO(error_destroyp)
    struct error *error =
        gates->stopping ? error_create("the gates are closing")
                        : pinned_thread_start(sched_getcpu(), gates->probes->features.realtime,
                                              work, catcher, &successor);
    if (!error)
        catcher->thread = successor;
    pthread_mutex_unlock(&gates->lock);
    return !error;
}

static void take_over(struct catcher *catcher) {
    pthread_join(catcher->predecessor, NULL);
    // A thread can be joined a moment before the kernel lets go of its tracees.
    while (tgkill(getpid(), catcher->predecessor_id, 0) == 0)
        nanosleep(&(struct timespec){.tv_nsec = FIRST_POLL_NS}, NULL);
    VEC_FOREACH (item, &catcher->holds) {
        struct caught *caught = *item;
        if (caught->seizure.state != SEIZE_NONE) {
            caught->seizure.state = SEIZE_NONE;
            caught->in_time &= caught->released;
            gates_end_seizure(catcher->gates);
        }
    }
    finish_request(catcher, TAKE(catcher->request));
}

// Lets go of the thread that another program is about to ptrace. False if this thread must end.
static bool give_way(struct catcher *catcher, struct caught *request) {
    uint32_t target = request->hold.event.value;
    bool still_seized = false;
    VEC_FOREACH (item, &catcher->holds) {
        if (!target || (*item)->hold.event.tid == target) {
            advance(catcher->gates, *item, true);
            still_seized |= (*item)->seizure.state != SEIZE_NONE;
        }
    }
    if (still_seized && start_successor(catcher, request))
        return false;
    catcher->request = NULL;
    finish_request(catcher, request);
    return true;
}

// ---- The catchers ----

// False if this thread must end.
static bool read_inbox(struct catcher *catcher) {
    for (void *item; (item = mailbox_receive(&catcher->inbox));) {
        struct caught *caught = item;
        if (item == catcher)
            return false;
        if (caught->hold.event.kind != CONTROL_ATTACHING)
            caught->released = true;
        else if (!give_way(catcher, caught))
            return false;
    }
    return true;
}

// When this thread ends, the kernel lets go of all that it has seized.
static void *work(void *argument) {
    struct catcher *catcher = argument;
    pthread_setname_np(pthread_self(), GATE_THREAD_NAME);
    if (catcher->request)
        take_over(catcher);
    struct pollfd waits[] = {{catcher->gates->ring.fd, POLLIN, 0}, {catcher->inbox.fd, POLLIN, 0}};
    for (long interval = FIRST_POLL_NS; read_inbox(catcher);) {
        while (catch_next(catcher))
            interval = FIRST_POLL_NS;
        bool stopping = advance_holds(catcher);
        struct timespec timeout = {.tv_nsec = stopping ? interval : BACKSTOP_NS / 5};
        ppoll(waits, ARRAY_SIZE(waits), catcher->holds.count ? &timeout : NULL, NULL);
        interval = MIN(interval + interval / 2, LONGEST_POLL_NS);
    }
    return NULL;
}

static struct error *add_catcher(struct gates *gates, int cpu) {
    struct catcher *catcher = &gates->catchers[gates->catcher_count];
    bool realtime = gates->probes->features.realtime;
    *catcher = (struct catcher){.gates = gates, .cpu = cpu};
    TRY(mailbox_init(&catcher->inbox));
    pthread_mutex_lock(&gates->lock);
    struct error *error = pinned_thread_start(cpu, realtime, work, catcher, &catcher->thread);
    if (!error && realtime)
        gates->probes->skeleton->data->catcher_cpus[gates->catcher_count] = cpu;
    gates->catcher_count += !error;
    pthread_mutex_unlock(&gates->lock);
    if (error)
        mailbox_deinit(&catcher->inbox);
    return error;
}

DEFINE_GUARD(struct gates *, gates_destroy)

struct error *gates_create(struct probes *probes, struct gates **gates) {
    AUTO(gates_destroyp) struct gates *made = NEW(struct gates);
    made->probes = probes;
    gates_set_seizing(made, true);
    pthread_mutex_init(&made->lock, NULL);
    const struct bpf_map *map = probes->skeleton->maps.gate_ring;
    TRY(ring_init(bpf_map__fd(map), bpf_map__max_entries(map), &made->ring));
    TRY(mailbox_init(&made->outbox));

    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return error_errno(errno, "can't list the CPUs");
    for (int cpu = 0; cpu < CPU_SETSIZE && made->catcher_count < MAX_CATCHERS; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            TRY(add_catcher(made, cpu));
    *gates = TAKE(made);
    return NULL;
}

void gates_destroy(struct gates *gates) {
    if (!gates)
        return;
    // The catchers take no more events, and none hands over to another thread.
    pthread_mutex_lock(&gates->lock);
    gates->stopping = true;
    pthread_mutex_unlock(&gates->lock);
    struct catcher *end = gates->catchers + gates->catcher_count;
    for (struct catcher *catcher = gates->catchers; catcher < end; catcher++) {
        mailbox_send(&catcher->inbox, catcher);
        pthread_join(catcher->thread, NULL);
    }
    for (struct caught *caught; (caught = mailbox_receive(&gates->outbox));)
        if (!caught->catcher)
            destroy_caught(gates, caught);
    for (struct catcher *catcher = gates->catchers; catcher < end; catcher++) {
        VEC_FOREACH (caught, &catcher->holds)
            destroy_caught(gates, *caught);
        vec_deinit(&catcher->holds);
        mailbox_deinit(&catcher->inbox);
    }
    mailbox_deinit(&gates->outbox);
    ring_deinit(&gates->ring);
    free(gates);
}

void gates_set_seizing(struct gates *gates, bool seizing) {
    gates->seizing = seizing && gates->probes->features.ptrace;
}

bool gates_have_seized(const struct gates *gates) {
    return __atomic_load_n(&shared_with(gates)->seized_count, __ATOMIC_SEQ_CST);
}

void gates_set_serving(struct gates *gates, bool serving) {
    pthread_mutex_lock(&gates->lock);
    gates->server = pthread_self();
    gates->has_server =
        serving && sched_getaffinity(0, sizeof gates->server_cpus, &gates->server_cpus) == 0;
    pthread_mutex_unlock(&gates->lock);
}

int gates_fd(const struct gates *gates) {
    return gates->outbox.fd;
}

struct hold *gates_next(struct gates *gates) {
    return mailbox_receive(&gates->outbox);
}

void gates_release(struct gates *gates, struct hold *hold, bool mattered) {
    struct caught *caught = (struct caught *)hold;
    caught->mattered = mattered;
    if (caught->catcher) {
        mailbox_send(&caught->catcher->inbox, caught);
        return;
    }
    caught->in_time = move_gate(gates, hold->event.gate, GATE_CLAIMED, GATE_RELEASED);
    if (caught->spins) {
        pthread_mutex_lock(&gates->lock);
        if (--gates->spinning == 0 && gates->has_server)
            pthread_setaffinity_np(gates->server, sizeof gates->server_cpus, &gates->server_cpus);
        pthread_mutex_unlock(&gates->lock);
        caught->spins = false;
    }
    finish(gates, caught);
}

bool gates_is_holding(const struct gates *gates, const struct hold *hold) {
    uint32_t gate = hold->event.gate;
    return ((const struct caught *)hold)->in_time ||
           __atomic_load_n(&shared_with(gates)->gate_states[gate % GATE_SLOTS], __ATOMIC_SEQ_CST) ==
               (__u64)gate * GATE_STATES + GATE_CLAIMED;
}

bool gates_are_settled(struct gates *gates) {
    struct slice record;
    pthread_mutex_lock(&gates->lock);
    ring_begin(&gates->ring);
    bool settled = !gates->unsettled && !ring_peek(&gates->ring, &record);
    pthread_mutex_unlock(&gates->lock);
    return settled;
}
