#include "record/hangs.h"

#include "base/units.h"
#include "probe/thread_reader.h"
#include "sinks/stack_text.h"

enum {
    CALLERS_SHOWN = 8,
    HANGS_SHOWN = 20,
    HANGS_UNWOUND_AT_ONCE = 16,
};

struct hangs {
    uint64_t limit;
    struct pipeline *pipeline;
    const struct notices *notices;
    struct thread_reader *threads;
    uint64_t newest; // the id of the newest call that has been reported
    uint64_t shown;
};

struct hangs *hangs_create(uint64_t limit, const struct features *features,
                           struct pipeline *pipeline, const struct notices *notices) {
    struct hangs *hangs = NEW(struct hangs);
    *hangs = (struct hangs){limit, pipeline, notices, .threads = thread_reader_create(features)};
    return hangs;
}

void hangs_destroy(struct hangs *hangs) {
    if (hangs)
        thread_reader_destroy(hangs->threads);
    free(hangs);
}

static void tell_hang(struct hangs *hangs, const struct call *call,
                      const struct thread_stack *stack, uint64_t now) {
    AUTO(buf_deinit) struct buf text = {0};
    pipeline_describe_call(hangs->pipeline, call, &text);
    buf_printf(&text, " has been open for %s in thread %u.%u",
               format_duration(now - call->time).text, call->pid, call->tid);
    const struct call *caller = call->parent;
    for (int shown = 0; caller && shown < CALLERS_SHOWN; caller = caller->parent, shown++) {
        buf_add_text(&text, "\n  called from ");
        pipeline_describe_call(hangs->pipeline, caller, &text);
    }
    if (caller)
        buf_add_text(&text, "\n  …");
    if (stack) {
        buf_add_text(&text, "\n  the thread is ");
        stack_describe(&text, stack);
    }
    if (++hangs->shown == HANGS_SHOWN)
        buf_add_text(&text, "\n  further hangs go to the record only");
    notice(hangs->notices, NOTICE_INFO, "hang: %s", buf_text(&text));
}

// Only a call with no hung call beneath it is unwound and shown. `unwinder` may be NULL.
static void add_hang(struct hangs *hangs, const struct call *call, bool innermost,
                     struct unwinder *unwinder, uint64_t now) {
    pid_t tid = (pid_t)call->tid;
    struct thread_stack stack;
    bool blocked = innermost && unwinder &&
                   pairing_is_on_thread(pipeline_pairing(hangs->pipeline), call) &&
                   unwinder_unwind(unwinder, (pid_t)call->pid, tid,
                                   thread_reader_read(hangs->threads, tid), &stack);

    struct named_function *function =
        function_names_find(pipeline_names(hangs->pipeline), call->function);
    pipeline_emit(hangs->pipeline,
                  (struct event){RECORD_HANG, now, call->pid, call->tid, &function->name,
                                 .hang = {call->id, now - call->time, blocked ? &stack : NULL}},
                  call);
    if (innermost && hangs->shown < HANGS_SHOWN)
        tell_hang(hangs, call, blocked ? &stack : NULL, now);
}

void hangs_check(struct hangs *hangs, uint64_t now) {
    AUTO(vec_deinit) VEC(const struct call *) hung = {0};
    AUTO(map_deinit) struct map callers = {0};
    for (const struct call *call = NULL;
         (call = pairing_next_open(pipeline_pairing(hangs->pipeline), call)) &&
         call->time + hangs->limit <= now;) {
        if (call->id <= hangs->newest)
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
        add_hang(hangs, *call, innermost, unwound <= HANGS_UNWOUND_AT_ONCE ? unwinder : NULL, now);
        hangs->newest = (*call)->id;
    }
}
