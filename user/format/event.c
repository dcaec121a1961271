#include "format/event.h"

#include "base/clock.h"
#include "base/json.h"

// The lines of calls are nearly all of a record, so their members are written by these helpers,
// which are inline so that each key's length is a constant.

static inline void add_number(struct buf *out, const char *member, uint64_t number) {
    buf_add_text(out, member);
    buf_add_u64(out, number);
}

static inline void add_unless_zero(struct buf *out, const char *member, uint64_t number) {
    if (number)
        add_number(out, member, number);
}

static inline void add_unless_empty(struct buf *out, const char *member, struct slice json) {
    if (json.length) {
        buf_add_text(out, member);
        buf_add(out, json.data, json.length);
    }
}

static inline void add_seconds(struct buf *out, const char *member, uint64_t nanoseconds) {
    buf_add_text(out, member);
    json_add_seconds(out, nanoseconds);
}

static void add_time(struct buf *out, const struct event *event) {
    buf_add_text(out, MEMBER(KEY_T) "\"");
    clock_add_utc(out, event->time);
    buf_add_char(out, '"');
}

static void add_thread(struct buf *out, const struct event *event) {
    add_number(out, MEMBER(KEY_TH) "\"", event->pid);
    add_number(out, ".", event->tid);
    buf_add_char(out, '"');
}

static void put_if_given(struct buf *out, const char *key, const char *text) {
    if (text)
        json_put_string(out, key, text);
}

static void put_text(struct buf *out, const char *key, const struct slice *text) {
    if (text) {
        json_add_key(out, key);
        json_add_slice(out, *text);
    }
}

static void put_command(struct buf *out, struct strings command) {
    json_add_key(out, KEY_CMD);
    json_add_strings(out, command);
}

static void put_source(struct buf *out, const char *source, unsigned line) {
    if (source) {
        json_put_string(out, KEY_SRC, source);
        json_put_u64(out, KEY_LINE, line);
    }
}

static inline void add_function_name(struct buf *out, const struct function_name *name) {
    add_unless_empty(out, MEMBER(KEY_FN), name->json);
    add_unless_zero(out, MEMBER(KEY_ALT), name->alt);
}

static inline void add_value_notes(struct buf *out, const struct event_values *values) {
    add_unless_empty(out, MEMBER(KEY_LOSSY), values->lossy);
    add_unless_empty(out, MEMBER(KEY_LITERAL), values->literal);
}

static void put_poll(struct buf *out, const struct poll_place *poll) {
    json_add_key(out, KEY_POLL);
    buf_add_char(out, '{');
    json_put_u64(out, KEY_N, poll->earlier);
    if (poll->since)
        add_seconds(out, MEMBER(KEY_SINCE), poll->since);
    if (poll->busy)
        add_seconds(out, MEMBER(KEY_BUSY), poll->busy);
    add_unless_zero(out, MEMBER(KEY_PAR), poll->parent);
    add_unless_zero(out, MEMBER(KEY_DROPS), poll->drops);
    if (poll->late)
        json_put_bool(out, KEY_LATE, true);
    if (poll->ramp)
        json_put_bool(out, KEY_RAMP, true);
    buf_add_char(out, '}');
}

static void add_entry(struct buf *out, const struct event *event) {
    const struct entry_event *entry = &event->entry;
    add_time(out, event);
    add_unless_zero(out, MEMBER(KEY_ID), entry->id);
    add_unless_zero(out, MEMBER(KEY_PAR), entry->parent);
    add_number(out, MEMBER(KEY_CI), entry->cpu);
    add_thread(out, event);
    add_unless_zero(out, MEMBER(KEY_GO), entry->goroutine);
    if (event->kind == RECORD_MARK)
        json_put_string(out, KEY_NAME, entry->mark_name);
    else
        add_function_name(out, event->function);
    if (entry->inlined)
        json_put_bool(out, KEY_INLINED, true);
    add_unless_empty(out, MEMBER(KEY_A), entry->values.args);
    add_unless_empty(out, MEMBER(KEY_K), entry->values.kwargs);
    add_value_notes(out, &entry->values);
    add_unless_empty(out, MEMBER(KEY_TAG), entry->tag);
    add_unless_zero(out, MEMBER(KEY_FUT), entry->future);
    if (entry->poll)
        put_poll(out, entry->poll);
    add_unless_empty(out, MEMBER(KEY_SNAP), entry->snapshots);
    add_unless_zero(out, MEMBER(KEY_STACK), entry->stack ? entry->stack->id : 0);
}

static void add_exit(struct buf *out, const struct event *event) {
    const struct exit_event *exit = &event->exit;
    add_number(out, MEMBER(KEY_ID), exit->id);
    add_unless_empty(out, MEMBER(KEY_FN), event->function->json);
    if (exit->values.result.length) {
        add_unless_empty(out, MEMBER(KEY_R), exit->values.result);
        add_unless_empty(out, MEMBER(KEY_O), exit->values.outputs);
        add_unless_empty(out, MEMBER(KEY_ERRNO), exit->values.error_number);
        add_unless_empty(out, MEMBER(KEY_ERR), exit->values.error);
        add_value_notes(out, &exit->values);
    } else if (exit->why.length) {
        put_text(out, KEY_WHY, &exit->why);
    } else {
        put_text(out, KEY_X, &exit->raised);
    }
    if (exit->failed)
        json_put_bool(out, KEY_FAIL, true);
    if (exit->done)
        json_put_bool(out, KEY_DONE, true);
    add_seconds(out, MEMBER(KEY_D), exit->duration);
    if (exit->blocked)
        add_seconds(out, MEMBER(KEY_BLOCKED), exit->blocked);
    if (exit->queued)
        add_seconds(out, MEMBER(KEY_QUEUED), exit->queued);
}

static void add_meta(struct buf *out, const struct event *event) {
    json_put_u64(out, KEY_V, RECORD_VERSION);
    json_put_string(out, KEY_RUN, event->meta.run);
    add_time(out, event);
    json_put_string(out, KEY_HOST, event->meta.host);
    json_put_string(out, KEY_CLUSTER, event->meta.cluster);
    json_put_u64(out, KEY_NODE, event->meta.node);
    json_put_u64(out, KEY_PART, event->meta.part);
    if (event->meta.filters.count) {
        json_add_key(out, KEY_FILTER);
        json_add_strings(out, event->meta.filters);
    }
    add_unless_zero(out, MEMBER(KEY_SAMPLE_HZ), event->meta.sample_hz);
}

static void add_function(struct buf *out, const struct event *event) {
    add_function_name(out, event->function);
    json_put_string(out, KEY_FILE, event->fn.file);
    json_put_string(out, KEY_SYM, event->fn.symbol);
    put_source(out, event->fn.source, event->fn.line);
    put_if_given(out, KEY_SIG, event->fn.signature);
    put_if_given(out, KEY_ASYNC, event->fn.async);
    if (event->fn.also.count) {
        json_add_key(out, KEY_ALSO);
        json_add_strings(out, event->fn.also);
    }
    add_seconds(out, MEMBER(KEY_COST), event->fn.cost);
}

// NULL for a change that has no line.
static const char *change_name(enum process_change change) {
    static const char *const names[PROCESS_VANISHED + 1] = {
        [PROCESS_ATTACHED] = EV_ATTACH,  [PROCESS_FORKED] = EV_FORK,
        [PROCESS_EXECUTED] = EV_EXEC,    [PROCESS_THREAD_NAMED] = EV_THREAD,
        [PROCESS_SIGNALLED] = EV_SIGNAL, [PROCESS_EXITED] = EV_EXIT,
    };
    return names[change];
}

static void put_address(struct buf *out, const char *key, uint64_t address) {
    json_add_key(out, key);
    buf_add_char(out, '"');
    buf_add_hex(out, address);
    buf_add_char(out, '"');
}

// `calls` may be NULL.
static void put_frames(struct buf *out, const struct stack_frame *frames, const uint64_t *calls,
                       size_t count) {
    json_add_key(out, KEY_FRAMES);
    buf_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        const struct stack_frame *frame = &frames[i];
        json_add_comma(out);
        buf_add_char(out, '{');
        put_address(out, KEY_PC, frame->pc);
        put_if_given(out, KEY_FN, frame->function);
        put_if_given(out, KEY_FILE, frame->file);
        put_source(out, frame->source, frame->line);
        if (frame->inlined)
            json_put_bool(out, KEY_INLINED, true);
        add_unless_zero(out, MEMBER(KEY_CALL), calls ? calls[i] : 0);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void put_mutex(struct buf *out, const struct mutex_wait *mutex) {
    put_address(out, KEY_MUTEX, mutex->address);
    put_if_given(out, KEY_MUTEX_NAME, mutex->name);
    buf_printf(out, MEMBER(KEY_HOLDER) "\"%u.%u\"", mutex->holder_pid, mutex->holder_tid);
    if (mutex->holder_exited)
        json_put_bool(out, KEY_HOLDER_EXITED, true);
    if (mutex->deadlock)
        json_put_bool(out, KEY_DEADLOCK, true);
}

static void put_stack(struct buf *out, const struct thread_stack *stack) {
    put_if_given(out, KEY_SYSCALL, stack->syscall);
    if (stack->running)
        json_put_bool(out, KEY_RUNNING, true);
    if (stack->mutex)
        put_mutex(out, stack->mutex);
    put_frames(out, stack->frames, stack->calls, stack->frame_count);
    put_if_given(out, KEY_CUT, stack->cut);
}

static void add_process(struct buf *out, const struct event *event) {
    const struct process_event *proc = &event->proc;
    add_time(out, event);
    json_put_string(out, KEY_EV, change_name(proc->change));
    json_put_u64(out, KEY_PID, event->pid);
    add_unless_zero(out, MEMBER(KEY_PPID), proc->parent);
    if (event->tid)
        add_thread(out, event);
    put_if_given(out, KEY_NAME, proc->name);
    if (proc->program) {
        json_put_string(out, KEY_EXE, proc->program);
        put_command(out, proc->command);
        put_if_given(out, KEY_CWD, proc->directory);
    }
    if (proc->change == PROCESS_EXITED)
        json_put_i64(out, KEY_RC, proc->exit_code);
    put_if_given(out, KEY_SIG, proc->signal);
    if (proc->fault_address)
        put_address(out, KEY_ADDR, *proc->fault_address);
    if (proc->stack)
        put_stack(out, proc->stack);
}

static void add_goroutine(struct buf *out, const struct event *event) {
    const struct goroutine_stack *goroutine = event->stack.goroutine;
    json_put_u64(out, KEY_PID, event->pid);
    if (event->tid)
        add_thread(out, event);
    json_put_u64(out, KEY_GO, goroutine->id);
    add_unless_zero(out, MEMBER(KEY_PAR), goroutine->call);
    add_unless_empty(out, MEMBER(KEY_TAG), goroutine->tag);
    json_put_string(out, KEY_STATE, goroutine->state);
    if (goroutine->running)
        json_put_bool(out, KEY_RUNNING, true);
    put_if_given(out, KEY_CREATED_BY, goroutine->creator.function);
    put_source(out, goroutine->creator.source, goroutine->creator.line);
    put_stack(out, &(struct thread_stack){.frames = goroutine->frames,
                                          .frame_count = goroutine->frame_count});
    put_if_given(out, KEY_CUT, goroutine->cut);
}

static void add_stack(struct buf *out, const struct event *event) {
    add_time(out, event);
    if (event->stack.goroutine) {
        add_goroutine(out, event);
        return;
    }
    add_thread(out, event);
    json_put_string(out, KEY_NAME, event->stack.thread_name);
    put_stack(out, event->stack.stack);
}

static void add_hang(struct buf *out, const struct event *event) {
    add_time(out, event);
    json_put_u64(out, KEY_ID, event->hang.id);
    json_put_string(out, KEY_FN, event->function->text);
    add_thread(out, event);
    add_seconds(out, MEMBER(KEY_D), event->hang.duration);
    if (event->hang.stack)
        put_stack(out, event->hang.stack);
}

static void add_frames(struct buf *out, const struct event *event) {
    json_put_u64(out, KEY_ID, event->frames->id);
    put_frames(out, event->frames->frames, NULL, event->frames->frame_count);
    put_if_given(out, KEY_CUT, event->frames->cut);
}

static void add_time_spent(struct buf *out, const struct event *event) {
    const struct time_event *spent = &event->spent;
    add_time(out, event);
    add_thread(out, event);
    add_unless_zero(out, MEMBER(KEY_GO), spent->goroutine);
    add_unless_zero(out, MEMBER(KEY_PAR), spent->parent);
    add_unless_zero(out, MEMBER(KEY_STACK), spent->stack ? spent->stack->id : 0);
    add_seconds(out, MEMBER(KEY_D), spent->duration);
    put_if_given(out, KEY_STATE, spent->state);
    put_if_given(out, KEY_SYSCALL, spent->syscall);
    if (spent->waker_tid)
        buf_printf(out, MEMBER(KEY_WAKER) "\"%u.%u\"", spent->waker_pid, spent->waker_tid);
    add_unless_zero(out, MEMBER(KEY_N), spent->count);
    if (spent->open)
        json_put_bool(out, KEY_OPEN, true);
    add_unless_empty(out, MEMBER(KEY_TAG), spent->tag);
}

static void add_lost(struct buf *out, const struct event *event) {
    add_time(out, event);
    if (event->tid)
        add_thread(out, event);
    json_put_u64(out, KEY_N, event->count);
    add_unless_zero(out, MEMBER(KEY_SAMPLES), event->lost_samples);
}

static void add_gap(struct buf *out, const struct event *event) {
    add_time(out, event);
    if (event->gap.duration)
        add_seconds(out, MEMBER(KEY_D), event->gap.duration);
    json_put_u64(out, KEY_PID, event->pid);
    json_put_string(out, KEY_WHY, event->gap.why);
}

static void add_muted(struct buf *out, const struct event *event) {
    add_time(out, event);
    json_put_string(out, KEY_FN, event->function->text);
    json_put_u64(out, KEY_CALLS, event->muted.calls);
    json_put_u64(out, KEY_RATE, event->muted.rate);
}

static void add_unprobed(struct buf *out, const struct event *event) {
    add_time(out, event);
    json_put_string(out, KEY_FILE, event->unprobed.file);
    add_unless_zero(out, MEMBER(KEY_N), event->unprobed.count);
}

static void add_totals(struct buf *out, const struct event *event) {
    const struct totals_event *totals = &event->totals;
    add_time(out, event);
    add_function_name(out, event->function);
    json_put_u64(out, KEY_CALLS, totals->calls);
    add_unless_zero(out, MEMBER(KEY_FAILED), totals->failed);
    add_unless_zero(out, MEMBER(KEY_RAISED), totals->raised);
    add_unless_zero(out, MEMBER(KEY_UNKNOWN), totals->unknown);
    add_seconds(out, MEMBER(KEY_D), totals->duration);
    if (totals->unnested != totals->duration)
        add_seconds(out, MEMBER(KEY_UNNESTED), totals->unnested);
    add_seconds(out, MEMBER(KEY_SELF), totals->self);
    add_seconds(out, MEMBER(KEY_MIN), totals->min);
    add_seconds(out, MEMBER(KEY_MAX), totals->max);
    add_unless_empty(out, MEMBER(KEY_HIST), totals->histogram);
}

static void add_window(struct buf *out, const struct event *event) {
    const struct window_event *window = &event->window;
    add_time(out, event);
    json_put_string(out, KEY_WHY, window->why);
    add_seconds(out, MEMBER(KEY_D), window->duration);
    json_put_u64(out, KEY_CALLS, window->calls);
    add_unless_zero(out, MEMBER(KEY_FAILED), window->failed);
    add_unless_zero(out, MEMBER(KEY_SUPPRESSED), window->suppressed);
    if (window->full)
        json_put_bool(out, KEY_FULL, true);
}

static void add_exec(struct buf *out, const struct event *event) {
    put_command(out, event->exec.command);
    json_put_i64(out, KEY_RC, event->exec.exit_code);
    put_text(out, KEY_OUT, event->exec.out);
    put_text(out, KEY_ERR, event->exec.err);
}

static void add_end(struct buf *out, const struct event *event) {
    add_time(out, event);
    json_put_u64(out, KEY_CALLS, event->end.calls);
    json_put_u64(out, KEY_IN_FLIGHT, event->end.in_flight);
    json_put_u64(out, KEY_LOST, event->end.lost);
    add_seconds(out, MEMBER(KEY_OVERHEAD), event->end.overhead);
    add_unless_zero(out, MEMBER(KEY_UNLISTED), event->end.unlisted_processes);
}

static void add_skipped(struct buf *out, const struct event *event) {
    json_put_u64(out, KEY_LINES, event->count);
    add_time(out, event);
}

static void (*const add_members[RECORD_KIND_COUNT])(struct buf *, const struct event *) = {
    [RECORD_IN] = add_entry,          [RECORD_OUT] = add_exit,
    [RECORD_OPEN] = add_entry,        [RECORD_MARK] = add_entry,
    [RECORD_META] = add_meta,         [RECORD_FN] = add_function,
    [RECORD_PROC] = add_process,      [RECORD_STACK] = add_stack,
    [RECORD_HANG] = add_hang,         [RECORD_LOST] = add_lost,
    [RECORD_GAP] = add_gap,           [RECORD_MUTED] = add_muted,
    [RECORD_PAUSED] = add_time,       [RECORD_RESUMED] = add_time,
    [RECORD_ROTATED] = add_time,      [RECORD_EXEC] = add_exec,
    [RECORD_END] = add_end,           [RECORD_SKIPPED] = add_skipped,
    [RECORD_UNPROBED] = add_unprobed, [RECORD_FRAMES] = add_frames,
    [RECORD_SAMPLE] = add_time_spent, [RECORD_WAIT] = add_time_spent,
    [RECORD_TOTALS] = add_totals,     [RECORD_WINDOW] = add_window,
};

#define LINE_END "}\n"

void event_add_line(struct buf *out, const struct event *event) {
    if (event->kind == RECORD_UNKNOWN ||
        (event->kind == RECORD_PROC && !change_name(event->proc.change)))
        return;
    if (event->kind == RECORD_IN)
        buf_add_text(out, LINE_START(KIND_IN));
    else if (event->kind == RECORD_OUT)
        buf_add_text(out, LINE_START(KIND_OUT));
    else
        buf_printf(out, LINE_START("%s"), record_kind_names[event->kind]);
    add_members[event->kind](out, event);
    buf_add_text(out, LINE_END);
}

void event_repeat_line(struct buf *out, struct slice line) {
    buf_add(out, line.data, line.length - strlen(LINE_END));
    buf_add_text(out, MEMBER(KEY_AGAIN) "true" LINE_END);
}

void event_restate_entry(struct buf *out, struct slice line) {
    size_t start = strlen(LINE_START(KIND_IN));
    buf_printf(out, LINE_START("%s"), record_kind_names[RECORD_OPEN]);
    buf_add(out, line.data + start, line.length - start);
}
