#include "record/slow_calls.h"

#include "record/held_event.h"
#include "record/thinning.h"

enum {
    // For all the events that wait. Past it, a call is kept although it may turn out to be quick.
    MOST_BYTES_HELD = 64 << 20,
    // The samples that are kept one by one: in a call, about a second's worth; and outside any.
    DETAIL_IN_CALL = 200,
    DETAIL_OUTSIDE = 1000,
    ENDS_REMEMBERED = 1024,
};

struct slow_calls {
    struct slow_calls_setup setup;
    // The oldest open call that is still under the limit, or NULL. All older ones have been kept.
    const struct call *oldest_young;
    VEC(const struct call *) callers;
    size_t bytes_held;
    struct thinning *outside;            // for what happens in no kept call
    uint64_t kept_ends[ENDS_REMEMBERED]; // the ids of kept calls that ended lately, by remainder
};

struct slow_calls *slow_calls_create(const struct slow_calls_setup *setup) {
    struct slow_calls *slow = NEW(struct slow_calls);
    slow->setup = *setup;
    return slow;
}

void slow_calls_destroy(struct slow_calls *slow) {
    if (!slow)
        return;
    thinning_destroy(slow->outside);
    vec_deinit(&slow->callers);
    free(slow);
}

// ---- What happens within calls ----

static bool is_time_spent(const struct event *event) {
    return event->kind == RECORD_SAMPLE || event->kind == RECORD_WAIT;
}

// `call` is NULL, or has been kept.
static void pass_on(struct slow_calls *slow, const struct event *event, const struct call *call) {
    struct sinks *sinks = slow->setup.sinks;
    if (!is_time_spent(event)) {
        sinks_add(sinks, event, call);
    } else if (!slow->setup.thins) {
        emit_time_spent(sinks, *event, call);
    } else {
        struct thinning **thinning = call ? &call_notes(call)->thinning : &slow->outside;
        if (!*thinning)
            *thinning = thinning_create(sinks, call, call ? DETAIL_IN_CALL : DETAIL_OUTSIDE);
        thinning_add(*thinning, event);
    }
}

// A call's list has the latest first.
static void hold(struct slow_calls *slow, struct held_event *held, const struct call *call) {
    held->next = call->notes.held;
    call_notes(call)->held = held;
    slow->bytes_held += held->size;
}

// Returns the call's events with the earliest first.
static struct held_event *take_held(struct slow_calls *slow, const struct call *call) {
    struct held_event *first = NULL;
    for (struct held_event *held = TAKE(call_notes(call)->held), *earlier; held; held = earlier) {
        earlier = held->next;
        held->next = first;
        first = held;
        slow->bytes_held -= held->size;
    }
    return first;
}

// The marks of a call that is left out go with it. Its samples and waits become its caller's, since
// that spent the time too.
static void release_held(struct slow_calls *slow, const struct call *call) {
    const struct call *heir = call->notes.kept ? call : call->parent;
    for (struct held_event *next = take_held(slow, call); next;) {
        AUTO_FREE struct held_event *held = next;
        next = held->next;
        if (heir != call && !is_time_spent(&held->event))
            continue;
        if (heir && !heir->notes.kept)
            hold(slow, TAKE(held), heir);
        else
            pass_on(slow, &held->event, heir);
    }
}

// ---- Calls ----

static void keep(struct slow_calls *slow, const struct call *call) {
    for (; call && !call->notes.kept; call = call->parent)
        VEC_PUSH(&slow->callers, call);
    while (slow->callers.count) {
        call = slow->callers.items[--slow->callers.count];
        call_notes(call)->kept = true;
        if (call->poll.future)
            call->poll.future->kept = true;
        slow->setup.emit_entry(slow->setup.context, call);
        release_held(slow, call);
    }
}

void slow_calls_begin(struct slow_calls *slow, const struct call *call) {
    if (!slow->oldest_young)
        slow->oldest_young = call;
}

// Nothing more will happen in the call.
static void let_go(struct slow_calls *slow, const struct call *call) {
    if (slow->oldest_young == call)
        slow->oldest_young = pairing_next_open(slow->setup.pairing, call);
    if (call->notes.held)
        release_held(slow, call);
    if (call->notes.thinning)
        thinning_destroy(TAKE(call_notes(call)->thinning));
}

bool slow_calls_end(struct slow_calls *slow, const struct call *call,
                    const struct exit_event *exit) {
    // A future is as slow as its whole life, and one that has a line must be seen to end.
    if (exit->duration + call->poll.place.since >= slow->setup.limit || exit_is_failure(exit) ||
        (call->poll.future && call->poll.future->kept) || call->poll.drops_kept)
        keep(slow, call);
    let_go(slow, call);
    if (call->notes.kept)
        slow->kept_ends[call->id % ENDS_REMEMBERED] = call->id;
    return call->notes.kept;
}

void slow_calls_leave_open(struct slow_calls *slow, const struct call *call) {
    keep(slow, call);
    let_go(slow, call);
}

void slow_calls_advance(struct slow_calls *slow, uint64_t now) {
    const struct call *call = slow->oldest_young;
    for (; call && call->time < now && now - call->time >= slow->setup.limit;
         call = pairing_next_open(slow->setup.pairing, call))
        keep(slow, call);
    slow->oldest_young = call;
}

void slow_calls_keep_open(struct slow_calls *slow, uint32_t pid) {
    for (const struct call *call = slow->oldest_young; call;
         call = pairing_next_open(slow->setup.pairing, call))
        if (!pid || call->pid == pid)
            keep(slow, call);
}

void slow_calls_finish(struct slow_calls *slow) {
    for (const struct call *call = NULL; (call = pairing_next_open(slow->setup.pairing, call));)
        slow_calls_leave_open(slow, call);
    thinning_destroy(TAKE(slow->outside));
    slow->setup.thins = false;
}

// The call that a sample or wait happened in, or its nearest caller that is still open; or NULL.
static const struct call *find_heir(struct slow_calls *slow, const struct event *event) {
    const struct call *call = NULL;
    if (event->tid && !event->spent.goroutine)
        call = pairing_innermost(slow->setup.pairing, event->pid, &(uint32_t){event->tid});
    while (call && call->id > event->spent.parent)
        call = call->parent;
    return call;
}

void slow_calls_add(struct slow_calls *slow, const struct event *event, const struct call *call) {
    // One whose stack took long to unwind comes late, and without its call.
    if (is_time_spent(event) && event->spent.parent && !call) {
        if (slow->kept_ends[event->spent.parent % ENDS_REMEMBERED] == event->spent.parent) {
            sinks_add(slow->setup.sinks, event, NULL);
            return;
        }
        call = find_heir(slow, event);
    }
    if ((event->kind == RECORD_MARK || is_time_spent(event)) && call && !call->notes.kept &&
        slow->bytes_held < MOST_BYTES_HELD) {
        hold(slow, held_event_create(event), call);
        return;
    }
    // What the other threads were doing belongs to a crash, and so comes before it.
    if (event->failure && event->failure->fatal)
        slow_calls_keep_open(slow, event->pid);
    keep(slow, call);
    pass_on(slow, event, call);
}
