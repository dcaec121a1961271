// The sink that turns each failure into a trace of the calls involved, with snapshots of their
// arguments. The first few traces are a NOTICE_INFO and the next thousand or so a NOTICE_DETAIL.
// After that a failure is only counted, unless it is fatal or of a new kind.
#include "base/json.h"
#include "base/map.h"
#include "base/units.h"
#include "sinks/failure_trace.h"
#include "sinks/sink.h"
#include "store/snapshots.h"

// Each class has allowances of its own, so that a flood of one failure can't hide a rare one or
// the crash that ends the run.
enum failure_class {
    CLASS_FATAL,
    CLASS_NOVEL, // the first of its kind
    CLASS_REPEATED,
    CLASS_COUNT,
};

// How many failures are shown, kept for the summary, and traced at all (in the log, with
// snapshots). Any others are only counted.
static const struct allowance {
    uint64_t shown, kept, traced;
} allowances[CLASS_COUNT] = {
    [CLASS_FATAL] = {10, 100, 1000},
    [CLASS_NOVEL] = {3, 100, 1000},
    [CLASS_REPEATED] = {2, 100, 1000},
};

// For each class. Traces can be of any length, so counts alone don't bound them.
enum {
    MOST_BYTES_KEPT = 256 << 10,
    MOST_BYTES_TRACED = 2 << 20,
};

struct tally {
    uint64_t count;
    size_t bytes_kept, bytes_traced;
};

struct failures {
    struct failure_options options;
    struct decoder *decoder;
    const struct notices *notices;
    struct snapshot_taker *snapshots;
    struct buf scratch;
    bool has_window; // the record may then lack some failed calls

    struct tally tallies[CLASS_COUNT];
    struct map kinds;
    uint64_t count, shown, kept;
    struct buf kept_json;
    char *error; // the trace that best explains the run: the first fatal one, else the first
    bool error_is_fatal;
};

static void *failures_create(const struct sink_setup *setup) {
    struct failures *failures = NEW(struct failures);
    failures->options = setup->options->failures;
    failures->has_window = setup->options->keep.last;
    failures->decoder = setup->decoder;
    failures->notices = setup->notices;
    failures->snapshots = setup->snapshots;
    return failures;
}

static void failures_destroy(void *sink) {
    struct failures *failures = sink;
    buf_deinit(&failures->scratch);
    buf_deinit(&failures->kept_json);
    map_deinit(&failures->kinds);
    free(failures->error);
    free(failures);
}

static void add_frame(struct failures *failures, const struct call *call, uint64_t *writes_left,
                      struct failure_trace *trace) {
    const struct capture *capture = call_arguments(call).capture;
    struct failed_frame frame = {
        .number = trace->frames.count + trace->frames_omitted,
        .call_id = call->id,
        .function = call->function->name,
        .position = call->function->position,
        .argument_count = capture_argument_count(capture),
    };
    frame.arguments = arena_alloc(&trace->arena, frame.argument_count * sizeof *frame.arguments);
    for (size_t i = 0; i < frame.argument_count; i++) {
        struct argument_info info = capture_argument(capture, i);
        failures->scratch.length = 0;
        decode_argument(failures->decoder, capture, call_arguments(call).data, i,
                        &failures->scratch);
        const char *value = arena_string(&trace->arena, buf_text(&failures->scratch));
        frame.arguments[i] = (struct failed_argument){
            info.name, info.type, value, snapshot_take(failures->snapshots, call, i, writes_left)};
    }
    VEC_PUSH(&trace->frames, frame);
}

static void omit_frame(const struct call *call, struct failure_trace *trace) {
    if (!trace->frames_omitted++) {
        trace->omitted_at = trace->frames.count;
        trace->omitted_function = call->function->name;
    }
    trace->omitted_others |= trace->omitted_function != call->function->name;
}

static void add_frames(struct failures *failures, const struct call *innermost,
                       struct failure_trace *trace) {
    const struct failure_options *options = &failures->options;
    uint64_t writes_left =
        options->cache_depth && options->mode != SNAPSHOT_ALL ? options->cache_depth : UINT64_MAX;
    AUTO(map_deinit) struct map frames_by_function = {0};
    for (const struct call *call = innermost; call; call = call->parent) {
        uint64_t *seen = map_get(&frames_by_function, call->function->id);
        if (!seen) {
            seen = ARENA_NEW(&trace->arena, uint64_t);
            map_put(&frames_by_function, call->function->id, seen);
        }
        if (options->recursion_cap && ++*seen > options->recursion_cap)
            omit_frame(call, trace);
        else
            add_frame(failures, call, &writes_left, trace);
    }
}

// A kind is a function and, for an exception, its type: messages and results vary without end.
static uint64_t kind_of(const char *cause, const struct call *innermost) {
    const char *message = strstr(cause, ": ");
    uint64_t type = message ? snapshot_hash((struct slice){cause, message - cause}) : 0;
    return type + (innermost ? innermost->function->id + 1 : 0);
}

static enum failure_class classify(struct failures *failures, const char *cause, bool fatal,
                                   const struct call *innermost) {
    if (fatal)
        return CLASS_FATAL;
    uint64_t kind = kind_of(cause, innermost);
    if (map_get(&failures->kinds, kind) || failures->kinds.count >= allowances[CLASS_NOVEL].traced)
        return CLASS_REPEATED;
    map_put(&failures->kinds, kind, failures);
    return CLASS_NOVEL;
}

static void keep(struct failures *failures, const struct failure_trace *trace,
                 struct tally *tally) {
    size_t before = failures->kept_json.length;
    json_add_comma(&failures->kept_json);
    failure_trace_add_json(trace, &failures->kept_json);
    tally->bytes_kept += failures->kept_json.length - before;
    failures->kept++;
}

static void tell(struct failures *failures, const struct failure_trace *trace, bool show,
                 struct tally *tally) {
    AUTO(buf_deinit) struct buf text = {0};
    failure_trace_add_text(trace, &text);
    size_t calls_length = text.length;
    if (trace->native.signal)
        native_stack_add_text(&trace->native, &text);
    tally->bytes_traced += text.length;
    notice(failures->notices, show ? NOTICE_INFO : NOTICE_DETAIL, "%s", buf_text(&text));
    if (show)
        failures->shown++;
    else if (failures->count == failures->shown + 1)
        notice(failures->notices, NOTICE_INFO,
               "not every further failure is shown here; " RUN_SUMMARY " and the log have more");
    if (!failures->error || (trace->fatal && !failures->error_is_fatal)) {
        free(failures->error);
        failures->error = str_copy_n(text.data, calls_length);
        failures->error_is_fatal = trace->fatal;
    }
}

static void failures_add(void *sink, const struct event *event, const struct call *innermost) {
    struct failures *failures = sink;
    const struct failure *failure = event->failure;
    if (!failure)
        return;
    enum failure_class class = classify(failures, failure->cause, failure->fatal, innermost);
    const struct allowance *allowance = &allowances[class];
    struct tally *tally = &failures->tallies[class];
    failures->count++;
    if (++tally->count > allowance->traced || tally->bytes_traced > MOST_BYTES_TRACED)
        return;
    AUTO(failure_trace_deinit)
    struct failure_trace trace = {.cause = failure->cause,
                                  .fatal = failure->fatal,
                                  .pid = event->pid,
                                  .tid = event->tid,
                                  .snapshot_directory =
                                      snapshot_taker_directory(failures->snapshots)};
    add_frames(failures, innermost, &trace);
    if (event->kind == RECORD_PROC && event->proc.stack)
        trace.native = (struct native_stack){&event->proc, innermost, failures->decoder};
    tell(failures, &trace, tally->count <= allowance->shown, tally);
    if (tally->count <= allowance->kept && tally->bytes_kept < MOST_BYTES_KEPT)
        keep(failures, &trace, tally);
}

static void failures_finish(void *sink) {
    const struct failures *failures = sink;
    if (failures->shown == failures->count)
        return;
    notice(failures->notices, NOTICE_INFO,
           "%s of %s failures were left out above; " RUN_SUMMARY " has %s, and "
           "`tracer trace` has %s",
           format_count(failures->count - failures->shown).text, format_count(failures->count).text,
           format_count(failures->kept).text,
           failures->has_window ? "those in the windows that were written" : "every failed call");
}

static void failures_put_summary(void *sink, cJSON *summary) {
    struct failures *failures = sink;
    AUTO_FREE char *kept = str_format("[%s]", buf_text(&failures->kept_json));
    cJSON_AddItemToObject(summary, "error", document_text(failures->error));
    cJSON_AddRawToObject(summary, "failures", kept);
    cJSON_AddNumberToObject(summary, "failures_omitted",
                            (double)(failures->count - failures->kept));
}

const struct sink_type failures_sink = {
    .create = failures_create,
    .destroy = failures_destroy,
    .add = failures_add,
    .finish = failures_finish,
    .put_summary = failures_put_summary,
};
