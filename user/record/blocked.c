#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "record/session.h"
#include "store/lines.h"

enum {
    FRAMES_SHOWN = 12,
    PLACES_SHOWN = 6,
    CALLERS_SHOWN = 8,
    HANGS_SHOWN = 20,
    HANGS_UNWOUND_AT_ONCE = 16,
};

DEFINE_GUARD(struct unwinder *, unwinder_destroy)

static bool unwind(struct session *session, struct unwinder *unwinder, pid_t tid,
                   struct thread_stack *stack) {
    struct thread_state state;
    bool known = probes_thread_state(session->probes, tid, &state);
    return unwinder && unwinder_unwind(unwinder, tid, known ? &state : NULL, stack);
}

static void put_stack(struct buf *out, const struct thread_stack *stack) {
    if (stack->syscall)
        json_put_string(out, "syscall", stack->syscall);
    json_add_key(out, "frames");
    buf_add_char(out, '[');
    for (const struct stack_frame *frame = stack->frames;
         frame < stack->frames + stack->frame_count; frame++) {
        json_add_comma(out);
        buf_add_text(out, "{\"pc\":\"");
        buf_add_hex(out, frame->pc);
        buf_add_char(out, '"');
        if (frame->function)
            json_put_string(out, "fn", frame->function);
        if (frame->file)
            json_put_string(out, "file", frame->file);
        if (frame->source) {
            json_put_string(out, "src", frame->source);
            json_put_u64(out, "line", frame->line);
        }
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

// "blocked in futex:", and a line for each frame.
static void describe_stack(struct buf *out, const struct thread_stack *stack) {
    buf_printf(out, "blocked%s%s:", stack->syscall ? " in " : "", stack->syscall ?: "");
    for (size_t i = 0; i < stack->frame_count && i < FRAMES_SHOWN; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        buf_add_text(out, "\n    ");
        text_add_printable(out, slice_of(frame->function ?: "?"));
        if (frame->source)
            buf_printf(out, " (%s:%u)", basename(frame->source), frame->line);
        else if (frame->file)
            buf_printf(out, " (%s)", basename(frame->file));
    }
    if (stack->frame_count > FRAMES_SHOWN)
        buf_printf(out, "\n    … %zu more", stack->frame_count - FRAMES_SHOWN);
}

// Threads that wait in the same place are shown together.
struct place {
    char *stack, *first_thread;
    size_t threads;
};

typedef VEC(struct place) place_list;

static void add_place(place_list *places, const struct thread_stack *stack, pid_t pid, pid_t tid,
                      const char *name) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_stack(&text, stack);
    VEC_FOREACH (place, places) {
        if (text_equal(place->stack, buf_text(&text))) {
            place->threads++;
            return;
        }
    }
    VEC_PUSH(places, (struct place){buf_take(&text), str_format("%d.%d (%s)", pid, tid, name), 1});
}

static void add_process_stacks(struct session *session, pid_t pid, place_list *places) {
    AUTO(unwinder_destroyp) struct unwinder *unwinder = unwinder_create(pid);
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    VEC_FOREACH (tid, &threads) {
        struct process_status status;
        struct thread_stack stack;
        if (!procfs_status(*tid, &status) || !unwind(session, unwinder, *tid, &stack))
            continue;
        struct buf *out = journal_begin(&session->journal, "stack", clock_monotonic());
        line_add_thread(out, pid, *tid);
        json_put_string(out, "name", status.name);
        put_stack(out, &stack);
        journal_end(&session->journal);
        add_place(places, &stack, pid, *tid, status.name);
    }
}

void session_add_stacks(struct session *session) {
    AUTO(vec_deinit) pid_list pids = {0};
    AUTO(vec_deinit) place_list places = {0};
    follower_list(session->follower, &pids);
    add_process_stacks(session, session->root.pid, &places);
    VEC_FOREACH (pid, &pids)
        if (*pid != session->root.pid)
            add_process_stacks(session, *pid, &places);

    VEC_FOREACH (place, &places) {
        enum notice_level level = place < places.items + PLACES_SHOWN ? NOTICE_INFO : NOTICE_DETAIL;
        if (place->threads == 1)
            notice(&session->notices, level, "thread %s is %s", place->first_thread, place->stack);
        else
            notice(&session->notices, level, "thread %s and %zu more are %s", place->first_thread,
                   place->threads - 1, place->stack);
        free(place->stack);
        free(place->first_thread);
    }
    if (places.count > PLACES_SHOWN)
        notice(&session->notices, NOTICE_INFO,
               "threads are blocked in %zu more places; `tracer report` shows them",
               places.count - PLACES_SHOWN);
}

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
        describe_stack(&text, stack);
    }
    if (++session->hangs_shown == HANGS_SHOWN)
        buf_add_text(&text, "\n  further hangs go to the record only");
    notice(&session->notices, NOTICE_INFO, "hang: %s", buf_text(&text));
}

// Only a call with no hung call beneath it is unwound and shown.
static void add_hang(struct session *session, const struct call *call, bool innermost,
                     bool may_unwind, uint64_t now) {
    bool wanted = innermost && may_unwind && pairing_is_on_thread(session->journal.pairing, call);
    AUTO(unwinder_destroyp) struct unwinder *unwinder = NULL;
    unwinder = wanted ? unwinder_create((pid_t)call->pid) : NULL;
    struct thread_stack stack;
    bool blocked = unwinder && unwind(session, unwinder, (pid_t)call->tid, &stack);

    struct buf *out = journal_begin(&session->journal, "hang", now);
    json_put_u64(out, "id", call->id);
    json_put_string(out, "fn", call->function->name);
    line_add_thread(out, call->pid, call->tid);
    json_add_key(out, "d");
    json_add_seconds(out, now - call->time);
    if (blocked)
        put_stack(out, &stack);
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
    size_t unwound = 0;
    VEC_FOREACH (call, &hung) {
        bool innermost = !map_get(&callers, (*call)->id);
        unwound += innermost;
        add_hang(session, *call, innermost, unwound <= HANGS_UNWOUND_AT_ONCE, now);
        session->last_hang = (*call)->id;
    }
}
