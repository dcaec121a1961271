#include "record/pipeline.h"

#include "base/clock.h"
#include "calls/goroutine_tags.h"
#include "query/describe.h"
#include "query/invocation.h"
#include "record/call_totals.h"
#include "record/slow_calls.h"
#include "record/stack_numbers.h"
#include "sinks/sinks.h"

enum {
    DESCRIPTION_WIDTH = 200
};

struct pipeline {
    struct decoder *decoder;
    struct decoder *entry_decoder; // an entry may be told between decoding an exit and telling it
    struct keep_options keep;
    struct call_totals *totals; // NULL if the record gets every call
    struct slow_calls *slow;    // NULL without --slower-than
    struct pairing *pairing;
    struct writer *writer;
    struct snapshot_taker *snapshots;
    struct sinks *sinks;
    struct function_names names;
    struct stack_numbers stacks;
    struct probe_costs costs;
    struct map hazards; // of each process, with HAZARD_ALWAYS so that none is 0
    uint64_t wall_offset;
    struct event_counts counts;
};

uint64_t pipeline_wall_time(const struct pipeline *pipeline, uint64_t time) {
    return time + pipeline->wall_offset;
}

void pipeline_describe_stack(struct pipeline *pipeline, struct numbered_stack *stack) {
    if (stack && stack_numbers_assign(&pipeline->stacks, writer_part(pipeline->writer), stack))
        sinks_add(pipeline->sinks, &(struct event){.kind = RECORD_FRAMES, .frames = stack}, NULL);
}

// For all but the entries and exits of calls.
static void pass_on(struct pipeline *pipeline, const struct event *event, const struct call *call) {
    if (pipeline->slow)
        slow_calls_add(pipeline->slow, event, call);
    else
        sinks_add(pipeline->sinks, event, call);
}

void pipeline_emit(struct pipeline *pipeline, struct event event, const struct call *call) {
    struct event_counts *counts = &pipeline->counts;
    counts->failures += event.failure != NULL;
    counts->gaps += event.kind == RECORD_GAP;
    counts->muted += event.kind == RECORD_MUTED;
    counts->unprobed += event.kind == RECORD_UNPROBED ? event.unprobed.count ?: 1 : 0;
    counts->lost += event.kind == RECORD_LOST ? event.count : 0;
    counts->samples += event.kind == RECORD_SAMPLE;
    counts->lost_samples += event.kind == RECORD_LOST ? event.lost_samples : 0;
    if (event.kind == RECORD_GAP)
        pairing_add_gap(pipeline->pairing, event.pid);
    if (event.kind == RECORD_SAMPLE || event.kind == RECORD_WAIT)
        pipeline_describe_stack(pipeline, event.spent.stack);
    event.time += pipeline->wall_offset;
    pass_on(pipeline, &event, call);
}

// Each part of the record describes a function before its first call there.
static void describe_function(struct pipeline *pipeline, struct named_function *function,
                              uint32_t pid) {
    const struct function_plan *plan = function->plan;
    if (!function->described_in)
        function_names_number(&pipeline->names, function);
    function->described_in = writer_part(pipeline->writer);
    struct strings symbols = plan->function->symbols;
    unsigned hazards = (uintptr_t)map_get(&pipeline->hazards, pid);
    struct event event = {.kind = RECORD_FN, .function = &function->name};
    event.fn = (struct function_event){
        .file = object_path(plan->object),
        .symbol = symbols.count ? symbols.items[0] : plan->name,
        .source = plan->position.file,
        .line = plan->position.line,
        .signature = plan->signature,
        .async = plan->coroutine.name,
        .also = plan->also,
        .cost = function_cost(&pipeline->costs, plan, hazards),
    };
    sinks_add(pipeline->sinks, &event, NULL);
}

static void emit_entry(struct pipeline *pipeline, enum record_kind kind, const struct call *call) {
    struct named_function *function = function_names_find(&pipeline->names, call->function);
    if (function->described_in != writer_part(pipeline->writer))
        describe_function(pipeline, function, call->pid);
    struct event event = {
        .kind = kind,
        .time = call->time + pipeline->wall_offset,
        .pid = call->pid,
        .tid = call->tid,
        .function = &function->name,
        .entry = {.id = call->id,
                  .parent = call->parent ? call->parent->id : 0,
                  .goroutine = call->goroutine,
                  .cpu = call->cpu,
                  .tag = call->tag},
    };
    if (call->poll.future || call->poll.place.drops) {
        event.entry.future = call->poll.future ? call->poll.future->number : 0;
        event.entry.poll = &call->poll.place;
    }
    struct numbered_stack *stack = call->stack, not_taken = {.cut = CUT_NOT_TAKEN};
    if (!stack && call->function->entry->spec.sends_stack)
        numbered_stack_hash(stack = &not_taken);
    pipeline_describe_stack(pipeline, stack);
    event.entry.stack = stack;
    event.entry.snapshots = snapshot_take_all(
        pipeline->snapshots, call, pipeline->keep.last ? &event.entry.held_snapshots : NULL);
    struct shown_arguments arguments = call_arguments(call);
    decode_arguments(pipeline->entry_decoder, arguments.capture, arguments.data,
                     &event.entry.values);
    sinks_add(pipeline->sinks, &event, call);
}

static void on_began(void *context, const struct call *call) {
    struct pipeline *pipeline = context;
    struct named_function *function = function_names_find(&pipeline->names, call->function);
    function->calls++;
    if (pipeline->totals) {
        if (!function->described_in)
            describe_function(pipeline, function, call->pid);
        call_totals_begin(pipeline->totals, call, &function->name);
    }
    if (pipeline->slow)
        slow_calls_begin(pipeline->slow, call);
    else
        emit_entry(pipeline, RECORD_IN, call);
}

static void on_kept(void *context, const struct call *call) {
    emit_entry(context, RECORD_IN, call);
}

static void on_left_open(void *context, const struct call *call) {
    struct pipeline *pipeline = context;
    if (pipeline->slow)
        slow_calls_leave_open(pipeline->slow, call);
}

static void emit_failed_exit(struct pipeline *pipeline, struct event *event,
                             const struct call *call) {
    AUTO(buf_deinit) struct buf cause = {0};
    buf_add_text(&cause, call->function->name);
    buf_add_text(&cause, " returned ");
    // As of a function with types, so that a number is written as it is.
    struct traced_function typed = traced_function_of(call->function->name, "");
    describe_result(&cause, &typed, event->exit.values.result, event->exit.values.error,
                    DESCRIPTION_WIDTH);
    describe_outputs(&cause, event->exit.values.error_number, event->exit.values.outputs,
                     DESCRIPTION_WIDTH);
    struct event failed = *event;
    failed.failure = &(struct failure){buf_text(&cause), false};
    pipeline->counts.failures++;
    sinks_add(pipeline->sinks, &failed, call);
}

static void on_ended(void *context, const struct call *call, const struct call_end *end) {
    struct pipeline *pipeline = context;
    struct event event = {
        .kind = RECORD_OUT,
        .time = end->time + pipeline->wall_offset,
        .pid = call->pid,
        .tid = call->tid,
        .function = &function_names_find(&pipeline->names, call->function)->name,
        .exit = {.id = call->id,
                 .duration = end->time > call->time ? end->time - call->time : 0,
                 .blocked = call->off_cpu.blocked,
                 .queued = call->off_cpu.queued,
                 .done = call->poll.done},
    };
    if (end->ending == ENDING_RETURNED)
        event.exit.failed =
            decode_result(pipeline->decoder, end->capture, end->hit_data,
                          call->function->entry->capture, &call->arguments, &event.exit.values);
    else
        *(end->ending == ENDING_RAISED ? &event.exit.raised : &event.exit.why) = end->text;
    if (call->poll.stale)
        event.exit.values.outputs = (struct slice){0};
    if (pipeline->totals)
        call_totals_end(pipeline->totals, call, &event.exit);
    if (pipeline->slow && !slow_calls_end(pipeline->slow, call, &event.exit))
        return;
    if (event.exit.failed)
        emit_failed_exit(pipeline, &event, call);
    else
        sinks_add(pipeline->sinks, &event, call);
}

static void on_marked(void *context, const struct hit *hit, const struct call *parent) {
    struct pipeline *pipeline = context;
    struct event event = {
        .kind = RECORD_MARK,
        .time = hit->event->time + pipeline->wall_offset,
        .pid = hit->event->pid,
        .tid = hit->event->tid,
        .entry = {.parent = parent ? parent->id : 0,
                  .goroutine = hit->event->goroutine,
                  .cpu = hit->event->cpu,
                  .mark_name = hit->site->mark_name,
                  .inlined = hit->site->inlined,
                  .tag = parent ? parent->tag
                                : goroutine_inherited_tag(pipeline->pairing, hit->event->pid,
                                                          hit->event->goroutine)},
    };
    decode_arguments(pipeline->decoder, hit->site->capture, &hit->hit_data, &event.entry.values);
    pass_on(pipeline, &event, parent);
}

static void on_lost(void *context, uint32_t pid, uint32_t tid, uint64_t count, uint64_t time) {
    pipeline_emit(context, (struct event){RECORD_LOST, time, pid, tid, .count = count}, NULL);
}

static void on_failed(void *context, const char *cause, bool fatal, uint32_t pid, uint32_t tid,
                      const struct call *innermost) {
    struct failure failure = {cause, fatal};
    pipeline_emit(context, (struct event){.pid = pid, .tid = tid, .failure = &failure}, innermost);
}

static void begin_part(void *context) {
    struct pipeline *pipeline = context;
    sinks_begin_part(pipeline->sinks);
    // Only the sink knows which of the open calls such a record has, and it has restated them.
    if (keeps_only_some(&pipeline->keep))
        return;
    for (const struct call *call = NULL; (call = pairing_next_open(pipeline->pairing, call));)
        emit_entry(pipeline, RECORD_OPEN, call);
}

bool pipeline_advance(struct pipeline *pipeline, uint64_t now) {
    if (pipeline->slow)
        slow_calls_advance(pipeline->slow, now);
    if (pipeline->totals)
        call_totals_advance(pipeline->totals, now + pipeline->wall_offset);
    return sinks_advance(pipeline->sinks, now + pipeline->wall_offset);
}

void pipeline_emit_totals(struct pipeline *pipeline, uint64_t now) {
    if (pipeline->totals)
        call_totals_emit(pipeline->totals, now + pipeline->wall_offset);
}

void pipeline_dump(struct pipeline *pipeline, const char *why, uint64_t now) {
    if (pipeline->keep.last)
        pipeline_emit(pipeline, (struct event){RECORD_WINDOW, now, .window.why = why}, NULL);
}

void pipeline_keep_open_calls(struct pipeline *pipeline) {
    if (pipeline->slow)
        slow_calls_keep_open(pipeline->slow, 0);
}

void pipeline_finish_calls(struct pipeline *pipeline, uint64_t now) {
    if (pipeline->slow)
        slow_calls_finish(pipeline->slow);
    pipeline_emit_totals(pipeline, now);
}

void pipeline_describe_call(struct pipeline *pipeline, const struct call *call, struct buf *out) {
    struct event_values values;
    struct shown_arguments arguments = call_arguments(call);
    decode_arguments(pipeline->decoder, arguments.capture, arguments.data, &values);
    struct traced_function function =
        traced_function_of(call->function->name, call->function->signature);
    describe_invocation(out, &(struct invocation){&function, values.args, values.kwargs, call->tag},
                        DESCRIPTION_WIDTH);
}

DEFINE_GUARD(struct pipeline *, pipeline_destroy)

struct error *pipeline_create(const struct pipeline_options *options, struct run *run,
                              const struct notices *notices, struct pipeline **pipeline) {
    AUTO(pipeline_destroyp) struct pipeline *made = NEW(struct pipeline);
    made->wall_offset = clock_wall() - clock_monotonic();
    made->decoder = decoder_create(options->max_value);
    made->entry_decoder = decoder_create(options->max_value);
    made->keep = options->sinks.keep;
    made->pairing = pairing_create(&(struct pairing_sink){made, on_began, on_ended, on_marked,
                                                          on_lost, on_failed, on_left_open},
                                   made->decoder);
    made->snapshots = snapshot_taker_create(&options->sinks.failures, run, made->decoder, notices);
    struct writer_options writer = options->writer;
    writer.notices = notices;
    writer.part_begun = begin_part;
    writer.context = made;
    TRY(writer_create(run, &writer, &made->writer));
    made->sinks = sinks_create(&(struct sink_setup){&options->sinks, made->writer, made->snapshots,
                                                    made->decoder, notices});
    if (keeps_only_some(&made->keep))
        made->totals = call_totals_create(made->sinks);
    // A window is small enough with all its samples.
    if (made->keep.slower_than)
        made->slow = slow_calls_create(&(struct slow_calls_setup){
            made->keep.slower_than, !made->keep.last, made->pairing, made->sinks, on_kept, made});
    *pipeline = TAKE(made);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline) {
    if (!pipeline)
        return;
    pairing_destroy(pipeline->pairing);
    slow_calls_destroy(pipeline->slow);
    call_totals_destroy(pipeline->totals);
    sinks_destroy(pipeline->sinks);
    writer_destroy(pipeline->writer);
    snapshot_taker_destroy(pipeline->snapshots);
    decoder_destroy(pipeline->decoder);
    decoder_destroy(pipeline->entry_decoder);
    function_names_deinit(&pipeline->names);
    stack_numbers_deinit(&pipeline->stacks);
    map_deinit(&pipeline->hazards);
    free(pipeline);
}

struct pairing *pipeline_pairing(const struct pipeline *pipeline) {
    return pipeline->pairing;
}

struct writer *pipeline_writer(const struct pipeline *pipeline) {
    return pipeline->writer;
}

struct sinks *pipeline_sinks(const struct pipeline *pipeline) {
    return pipeline->sinks;
}

struct function_names *pipeline_names(struct pipeline *pipeline) {
    return &pipeline->names;
}

const struct event_counts *pipeline_counts(const struct pipeline *pipeline) {
    return &pipeline->counts;
}

void pipeline_set_costs(struct pipeline *pipeline, const struct probe_costs *costs) {
    pipeline->costs = *costs;
}

void pipeline_set_process(struct pipeline *pipeline, uint32_t pid, struct process_facts facts,
                          uint64_t time) {
    map_put(&pipeline->hazards, pid, (void *)(uintptr_t)(facts.hazards | HAZARD_ALWAYS));
    pairing_set_process(pipeline->pairing, pid, facts, time);
}

void pipeline_end_process(struct pipeline *pipeline, uint32_t pid) {
    map_remove(&pipeline->hazards, pid);
    pairing_end_process(pipeline->pairing, pid);
}
