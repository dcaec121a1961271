#include "base/clock.h"
#include "record/session.h"

static void take_call_event(struct session *session, const struct call_event *event, size_t size) {
    const struct site *site = probes_site(session->probes, event->site);
    affinity_count_event(&session->affinity, event->cpu);
    if (site->function && !(event->flags & EVENT_LOSS)) {
        struct function_state *function = function_state(&session->functions, site->function);
        if (function->muted)
            return;
        if (!(event->flags & EVENT_CONTINUES)) {
            function->hits += site->kind == SITE_KIND_ENTRY;
            overhead_add(&session->overhead, function, event->tid,
                         site_cost(&session->costs, site));
        }
    }
    // A probe that had begun before a pause can end after it.
    if (!session->paused || event->flags & EVENT_LOSS)
        pairing_add_event(session->journal.pairing, event, size, site);
    writer_commit(session->journal.writer);
}

// Stops at the first event that is later than `until`. All that ended before then lie ahead of it.
static void drain_calls(struct session *session, uint64_t until) {
    struct ring *ring = probes_call_ring(session->probes);
    ring_begin(ring);
    for (struct slice record; ring_peek(ring, &record); ring_advance(ring, record)) {
        const struct call_event *event = (const struct call_event *)record.data;
        if (event->time > until)
            break;
        take_call_event(session, event, record.length);
    }
    ring_end(ring);
}

void session_take_events(struct session *session, uint64_t until) {
    struct ring *ring = probes_control_ring(session->probes);
    ring_begin(ring);
    for (struct slice record; ring_peek(ring, &record); ring_advance(ring, record)) {
        const struct control_event *event = (const struct control_event *)record.data;
        if (event->time > until)
            break;
        drain_calls(session, event->time);
        session_apply_control(session, event);
    }
    ring_end(ring);
    drain_calls(session, until);
}

void session_drain(struct session *session) {
    // A thread that lost its last events may never send another to tell of it. What the kernel has
    // noted is read first and applied last, so that it takes its place after the events before it.
    struct loss_counts counts = probes_loss_counts(session->probes), seen = session->losses_seen;
    AUTO(vec_deinit) loss_list losses = {0};
    if (counts.calls != seen.calls)
        probes_unreported_losses(session->probes, &losses);
    uint64_t now = clock_monotonic();
    session_take_events(session, now);

    session->losses_seen = counts;
    // The exit of a thread may have been among those events, and has told of all its losses.
    VEC_FOREACH (entry, &losses)
        if (follower_has(session->follower, (pid_t)entry->loss.pid) &&
            probes_find_loss(session->probes, entry->tid, &(struct loss){0}))
            pairing_add_loss(session->journal.pairing, entry->tid, &entry->loss);
    if (counts.unplaced != seen.unplaced) {
        journal_add_loss(&session->journal, 0, 0, counts.unplaced - seen.unplaced, now);
        pairing_abandon(session->journal.pairing, NULL, NULL, "lost", now);
    }
    if (counts.control != seen.control)
        session_rescan(session, session->drained ?: now);
    session->drained = now;
}

static const char *gap_reason(enum control_kind kind) {
    return kind == CONTROL_FORK   ? "it could not be held after its fork"
           : kind == CONTROL_EXEC ? "it could not be held after its exec"
                                  : "it could not be held while it loaded a library";
}

void session_serve_gates(struct session *session) {
    // A bounded number, so that a storm of forks can't starve the rest of the loop.
    enum {
        MOST_AT_ONCE = 16
    };
    for (int served = 0; served < MOST_AT_ONCE; served++) {
        const struct control_event *held = gates_next(session->gates);
        if (!held)
            return;
        struct control_event event = *held;
        session_take_events(session, event.time);
        bool needed = session_apply_gate(session, &event);
        bool in_time = gates_release(session->gates, held);
        if (needed && !in_time && event.kind != CONTROL_DEEP)
            session_add_gap(session, (pid_t)event.pid, event.time, GAP_CLOSED,
                            gap_reason(event.kind));
    }
}

void session_settle_losses(struct session *session) {
    session_drain(session);
    uint64_t lost = session->losses_seen.calls, written = session->journal.losses_written;
    if (lost > written)
        journal_add_loss(&session->journal, 0, 0, lost - written, clock_monotonic());
}
