#include "base/clock.h"
#include "base/json.h"
#include "base/units.h"
#include "probe/link.h"
#include "record/session.h"

void session_pause(struct session *session) {
    if (session->paused)
        return;
    probes_set_recording(session->probes, false);
    session_drain(session);
    session->paused = true;
    uint64_t now = clock_monotonic();
    pairing_abandon(session->journal.pairing, NULL, NULL, "paused", now);
    journal_begin(&session->journal, "paused", now);
    journal_end_standing(&session->journal, STANDING_PAUSED, 0);
    follower_pause(session->follower);
    links_wait_closed(session->probes);
}

void session_resume(struct session *session) {
    if (!session->paused)
        return;
    session_drain(session);
    session_find_new_libraries(session);
    session_tell_problem(session, follower_place(session->follower));

    session->paused = false;
    journal_withdraw(&session->journal, STANDING_PAUSED, 0);
    journal_begin(&session->journal, "resumed", clock_monotonic());
    journal_end(&session->journal);
    probes_set_recording(session->probes, true);
    session_find_new_libraries(session);
}

static void silence(struct probes *probes, const struct function_plan *function) {
    probes_mute_site(probes, function->entry);
    probes_mute_site(probes, function->uretprobe);
    for (size_t i = 0; i < function->exits.count; i++)
        probes_mute_site(probes, function->exits.items[i]);
}

static bool is_call_of(const struct call *call, const void *function) {
    return call->function == function;
}

static void record_muting(struct session *session, const struct hot_function *hot) {
    enum {
        MOST_SHOWN = 5
    };
    const struct function_plan *function = hot->state->plan;
    uint64_t now = clock_monotonic();
    hot->state->muted = true;
    pairing_abandon(session->journal.pairing, is_call_of, function, "muted", now);
    struct buf *out = journal_begin(&session->journal, "muted", now);
    json_put_string(out, "fn", function->name);
    json_put_u64(out, "calls", hot->state->hits);
    json_put_u64(out, "rate", hot->rate);
    journal_end_standing(&session->journal, STANDING_MUTED, function->id);
    notice(&session->notices, session->muted++ < MOST_SHOWN ? NOTICE_INFO : NOTICE_DETAIL,
           "muted %s: %s calls a second cost more than --max-overhead allows", function->name,
           format_count(hot->rate).text);
}

void session_limit_overhead(struct session *session, uint64_t now) {
    AUTO(vec_deinit) hot_list hot = {0};
    overhead_judge(&session->overhead, &session->functions, now, &hot);
    if (!hot.count || session->paused)
        return;
    // Those still in the ring are dropped, and the calls that they would have ended end as muted.
    VEC_FOREACH (function, &hot) {
        silence(session->probes, function->state->plan);
        record_muting(session, function);
    }
    session_tell_problem(session, follower_place(session->follower));
}
