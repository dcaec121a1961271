// A real-time thread that takes the events of the gate ring, and seizes the threads that wait.
#include "probe/gates_state.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>

#include "base/clock.h"
#include "base/order.h"
#include "probe/pinned.h"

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
    if (event->flags & CONTROL_SPINS || !(waiting || gave_way) ||
        !gates_begin_seizure(gates, event->tid))
        return;
    seize_begin((pid_t)event->tid, &caught->seizure);
    if (caught->seizure.state == SEIZE_NONE) {
        gates_end_seizure(gates, event->tid);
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
        gates_end_seizure(gates, caught->hold.event.tid);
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
            caught_finish(catcher->gates, caught);
        else
            catcher->holds.items[kept++] = caught;
    }
    catcher->holds.count = kept;
    return stopping;
}

// ---- Giving way to a debugger ----

static void finish_request(struct catcher *catcher, struct caught *request) {
    if (--request->unseen == 0) {
        move_gate(catcher->gates, request->hold.event.gate, GATE_CLAIMED, GATE_RELEASED);
        caught_destroy(catcher->gates, request);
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
    pthread_t successor = catcher->predecessor;
    pthread_mutex_lock(&gates->lock);
    AUTO(error_destroyp)
    struct error *error =
        gates->stopping ? error_create("the gates are closing")
                        : pinned_thread_start(sched_getcpu(), gates->probes->features.realtime,
                                              catcher_work, catcher, &successor);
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
            gates_end_seizure(catcher->gates, caught->hold.event.tid);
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
void *catcher_work(void *argument) {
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
