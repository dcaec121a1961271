#include "record/hangs.h"

#include "base/units.h"
#include "record/stack_finder.h"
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
    struct text_map places;    // how many hangs have been shown there, by the stack's text
    struct text_map holders;   // the places that have been told of each holder of a mutex
    struct text_map deadlocks; // those that have been told
};

struct hangs *hangs_create(uint64_t limit, const struct features *features,
                           struct pipeline *pipeline, const struct notices *notices) {
    struct hangs *hangs = NEW(struct hangs);
    *hangs = (struct hangs){limit, pipeline, notices, .threads = thread_reader_create(features)};
    return hangs;
}

void hangs_destroy(struct hangs *hangs) {
    if (!hangs)
        return;
    thread_reader_destroy(hangs->threads);
    text_map_deinit(&hangs->places);
    text_map_deinit(&hangs->holders);
    text_map_deinit(&hangs->deadlocks);
    free(hangs);
}

// How often the text has been counted, with this time.
static size_t count_text(struct text_map *counts, const struct buf *text) {
    uintptr_t count = (uintptr_t)text_map_get(counts, text->data, text->length) + 1;
    text_map_put(counts, text->data, text->length, (void *)count);
    return count;
}

// The frames of a place are shown only the first time.
static void add_place(struct hangs *hangs, const struct thread_stack *stack, struct buf *out) {
    AUTO(buf_deinit) struct buf place = {0};
    stack_describe(&place, stack);
    size_t count = count_text(&hangs->places, &place);
    const char *text = buf_text(&place);
    if (count == 1)
        buf_printf(out, "\n  the thread is %s", text);
    else
        buf_printf(out, "\n  the thread is %.*s the same stack as above, %zu times now",
                   (int)strcspn(text, "\n"), text, count);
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
    if (stack)
        add_place(hangs, stack, &text);
    if (++hangs->shown == HANGS_SHOWN)
        buf_add_text(&text, "\n  further hangs go to the record only");
    notice(hangs->notices, NOTICE_INFO, "hang: %s", buf_text(&text));
}

struct hung_call {
    const struct call *call;
    bool innermost; // no call beneath it is hung. Only such a one is unwound and shown.
    struct found_thread *thread; // or NULL
};

typedef VEC(struct hung_call) hung_calls;

static void add_hang(struct hangs *hangs, const struct hung_call *hung, uint64_t now) {
    const struct call *call = hung->call;
    AUTO(arena_deinit) struct arena arena = {0};
    struct thread_stack matched, *stack = NULL;
    if (hung->thread) {
        matched = hung->thread->stack;
        stack = &matched;
        stack_match_calls(stack, call, &arena);
    }
    struct named_function *function =
        function_names_find(pipeline_names(hangs->pipeline), call->function);
    pipeline_emit(hangs->pipeline,
                  (struct event){RECORD_HANG, now, call->pid, call->tid, &function->name,
                                 .hang = {call->id, now - call->time, stack}},
                  call);
    if (hung->innermost && hangs->shown < HANGS_SHOWN)
        tell_hang(hangs, call, stack, now);
}

// Many calls may hang on one mutex, so its holder is told of again only if it has moved.
static void add_holder(struct hangs *hangs, const struct found_thread *holder) {
    AUTO(buf_deinit) struct buf text = {0};
    buf_printf(&text, "thread %d.%d (%s) holds the mutex, and is ", holder->pid, holder->tid,
               holder->status.name);
    stack_describe(&text, &holder->stack);
    bool is_new = count_text(&hangs->holders, &text) == 1;
    if (is_new || holder->mutex.deadlock)
        pipeline_emit(hangs->pipeline, found_thread_event(holder), NULL);
    if (is_new && hangs->shown < HANGS_SHOWN)
        notice(hangs->notices, NOTICE_INFO, "%s", buf_text(&text));
}

static void add_hangs(struct hangs *hangs, hung_calls *hung, uint64_t now) {
    AUTO(stack_finder_destroyp) struct stack_finder *finder = stack_finder_create(hangs->threads);
    const found_threads *found = stack_finder_threads(finder);
    VEC_FOREACH (each, hung)
        if (each->innermost && found->count < HANGS_UNWOUND_AT_ONCE &&
            pairing_is_on_thread(pipeline_pairing(hangs->pipeline), each->call))
            each->thread =
                stack_finder_find(finder, (pid_t)each->call->pid, (pid_t)each->call->tid);
    size_t first_holder = found->count;
    stack_finder_follow_holders(finder);

    VEC_FOREACH (each, hung)
        add_hang(hangs, each, now);
    for (size_t i = first_holder; i < found->count; i++)
        add_holder(hangs, found->items[i]);
    VEC_FOREACH (thread, found) {
        AUTO(buf_deinit) struct buf text = {0};
        if (stack_finder_describe_deadlock(finder, *thread, &text) &&
            count_text(&hangs->deadlocks, &text) == 1)
            notice(hangs->notices, NOTICE_INFO, "%s", buf_text(&text));
    }
}

void hangs_check(struct hangs *hangs, uint64_t now) {
    AUTO(vec_deinit) hung_calls hung = {0};
    AUTO(map_deinit) struct map callers = {0};
    for (const struct call *call = NULL;
         (call = pairing_next_open(pipeline_pairing(hangs->pipeline), call)) &&
         call->time + hangs->limit <= now;) {
        if (call->id <= hangs->newest)
            continue;
        VEC_PUSH(&hung, (struct hung_call){.call = call});
        if (call->parent)
            map_put(&callers, call->parent->id, call->parent);
    }
    if (!hung.count)
        return;
    VEC_FOREACH (each, &hung)
        each->innermost = !map_get(&callers, each->call->id);
    hangs->newest = VEC_LAST(&hung).call->id;
    add_hangs(hangs, &hung, now);
}
