#include "base/json.h"
#include "base/units.h"
#include "format/lines.h"
#include "record/session.h"
#include "sinks/stack_text.h"

enum {
    CALLERS_SHOWN = 8,
    HANGS_SHOWN = 20,
    HANGS_UNWOUND_AT_ONCE = 16,
};

static void tell_hang(struct session *session, const struct call *call,
                      const struct thread_stack *stack, uint64_t now) {
    AUTO(buf_deinit) struct buf text = {0};
    journal_describe_call(&session->journal, call, &text);
    buf_printf(&text, " has been open for %s in thread %u.%u",
               format_duration(now - call->time).text, call->pid, call->tid);
    const struct call *caller = call->parent;
    for (int shown = 0; caller && shown < CALLERS_SHOWN; caller = caller->parent, shown++) {
        buf_add_text(&text, "\n  called from ");
        journal_describe_call(&session->journal, caller, &text);
    }
    if (caller)
        buf_add_text(&text, "\n  …");
    if (stack) {
        buf_add_text(&text, "\n  the thread is ");
        stack_describe(&text, stack);
    }
    if (++session->hangs_shown == HANGS_SHOWN)
        buf_add_text(&text, "\n  further hangs go to the record only");
    notice(&session->notices, NOTICE_INFO, "hang: %s", buf_text(&text));
}

// Only a call with no hung call beneath it is unwound and shown. `unwinder` may be NULL.
static void add_hang(struct session *session, const struct call *call, bool innermost,
                     struct unwinder *unwinder, uint64_t now) {
    pid_t tid = (pid_t)call->tid;
    struct thread_stack stack;
    bool blocked = innermost && unwinder && pairing_is_on_thread(session->journal.pairing, call) &&
                   unwinder_unwind(unwinder, (pid_t)call->pid, tid,
                                   thread_reader_read(session->hung_threads, tid), &stack);

    struct buf *out = journal_begin(&session->journal, "hang", now);
    json_put_u64(out, "id", call->id);
    json_put_string(out, "fn", call->function->name);
    line_add_thread(out, call->pid, call->tid);
    json_add_key(out, "d");
    json_add_seconds(out, now - call->time);
    if (blocked)
        stack_put_json(out, &stack);
    journal_end(&session->journal);
    if (innermost && session->hangs_shown < HANGS_SHOWN)
        tell_hang(session, call, blocked ? &stack : NULL, now);
}

void session_watch_hangs(struct session *session, uint64_t now) {
    uint64_t limit = session->options->hang_after;
    AUTO(vec_deinit) VEC(const struct call *) hung = {0};
    AUTO(map_deinit) struct map callers = {0};
    for (const struct call *call = NULL;
         limit && (call = pairing_next_open(session->journal.pairing, call)) &&
         call->time + limit <= now;) {
        if (call->id <= session->last_hang)
            continue;
        VEC_PUSH(&hung, call);
        if (call->parent)
            map_put(&callers, call->parent->id, call->parent);
    }
    AUTO(unwinder_destroyp) struct unwinder *unwinder = hung.count ? unwinder_create() : NULL;
    size_t unwound = 0;
    VEC_FOREACH (call, &hung) {
        bool innermost = !map_get(&callers, (*call)->id);
        unwound += innermost;
        add_hang(session, *call, innermost, unwound <= HANGS_UNWOUND_AT_ONCE ? unwinder : NULL,
                 now);
        session->last_hang = (*call)->id;
    }
}
