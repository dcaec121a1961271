// OpenTelemetry spans in OTLP's JSON encoding: an ExportTraceServiceRequest on each line.
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/map.h"
#include "query/omissions.h"
#include "report/formats.h"
#include "report/timeline/timeline_events.h"

enum {
    // A collector refuses a request that is too large: by default, one past 4 MiB over gRPC.
    REQUEST_SIZE = 3 << 20,
    // The limit that OpenTelemetry's own libraries have.
    MAX_EVENTS = 128,
    SPAN_KIND_INTERNAL = 1,
    STATUS_CODE_ERROR = 2,
};

struct span_ids {
    XXH128_hash_t trace;
    uint64_t span;
};

// Of an open call.
struct span {
    struct span_ids ids, caller; // `caller.span` is 0 if it has none
    struct buf events;
    uint64_t event_count;
};

// The spans of one process that wait for the next request.
struct batch {
    const struct traced_process *process;
    struct buf spans;
};

struct otlp {
    struct output *out;
    const struct run_facts *facts;
    struct map open;    // struct span by its call's serial
    struct map batches; // by the process's index
    size_t waiting;     // bytes in the batches
    uint64_t loose_marks;
    struct buf text;
};

static void span_destroy(struct span *span) {
    buf_deinit(&span->events);
    free(span);
}

static void drop_batches(struct otlp *otlp) {
    MAP_FOREACH (slot, &otlp->batches) {
        buf_deinit(&((struct batch *)slot->value)->spans);
        free(slot->value);
    }
    map_deinit(&otlp->batches);
    otlp->waiting = 0;
}

static void otlp_deinit(struct otlp *otlp) {
    MAP_FOREACH (slot, &otlp->open)
        span_destroy(slot->value);
    map_deinit(&otlp->open);
    drop_batches(otlp);
    buf_deinit(&otlp->text);
}

// An attribute is written as: begin_attribute, the rest of its key, then one of the end_with calls.
static void begin_attribute(struct buf *out, const char *key) {
    json_add_comma(out);
    buf_add_text(out, "{\"key\":\"");
    buf_add_text(out, key);
}

static void end_with(struct buf *out, const char *type, struct slice text, bool quoted) {
    buf_add_text(out, "\",\"value\":{");
    json_add_key(out, type);
    if (quoted)
        json_add_slice(out, text);
    else
        buf_add(out, text.data, text.length);
    buf_add_text(out, "}}");
}

static bool is_fraction(struct slice number) {
    return memchr(number.data, '.', number.length) || memchr(number.data, 'e', number.length) ||
           memchr(number.data, 'E', number.length);
}

// A long double can be too large for a double, or too near zero.
static bool fits_double(struct slice number) {
    AUTO_FREE char *text = str_copy_n(number.data, number.length);
    errno = 0;
    double value = strtod(text, NULL);
    return errno != ERANGE || (isfinite(value) && value != 0);
}

// Structures, and numbers that an int64 or a double can't hold, become their JSON text.
static void end_with_value(struct otlp *otlp, struct buf *out, struct slice value) {
    enum json_scan_type type = json_scan_type(value);
    int64_t integer = 0;
    if (type == JSON_SCAN_BOOL) {
        end_with(out, "boolValue", value, false);
    } else if (type == JSON_SCAN_NUMBER && is_fraction(value) && fits_double(value)) {
        end_with(out, "doubleValue", value, false);
    } else if (json_scan_i64(value, &integer)) {
        end_with(out, "intValue", value, true);
    } else {
        otlp->text.length = 0;
        json_scan_add_text(&otlp->text, value);
        end_with(out, "stringValue", buf_slice(&otlp->text), true);
    }
}

static void put_value(struct otlp *otlp, struct buf *out, const char *key, struct slice value) {
    if (!value.length)
        return;
    begin_attribute(out, key);
    end_with_value(otlp, out, value);
}

static void put_string(struct buf *out, const char *key, const char *text) {
    if (!text)
        return;
    begin_attribute(out, key);
    end_with(out, "stringValue", slice_of(text), true);
}

// Zero stands for unknown.
static void put_number(struct buf *out, const char *key, uint64_t number) {
    if (!number)
        return;
    begin_attribute(out, key);
    buf_add_text(out, "\",\"value\":{\"intValue\":\"");
    buf_add_u64(out, number);
    buf_add_text(out, "\"}}");
}

static void put_arguments(struct otlp *otlp, struct buf *out, struct slice list, const char *key) {
    if (json_scan_type(list) == JSON_SCAN_STRING && !json_scan_equals(list, ""))
        put_value(otlp, out, key, list);
    uint64_t position = 0;
    for (struct json_scan_items item = json_scan_items(list); json_scan_next(&item); position++) {
        begin_attribute(out, "tracer.arg.");
        if (item.key.length)
            buf_add(out, item.key.data + 1, item.key.length - 2);
        else
            buf_add_u64(out, position);
        end_with_value(otlp, out, item.value);
    }
}

static void put_inputs(struct otlp *otlp, struct buf *out, struct slice args, struct slice kwargs,
                       struct slice tag) {
    put_arguments(otlp, out, args, "tracer.args");
    put_arguments(otlp, out, kwargs, "tracer.kwargs");
    put_value(otlp, out, "tracer.tag", tag);
}

static void put_time(struct buf *out, const char *key, uint64_t time) {
    json_add_key(out, key);
    buf_add_char(out, '"');
    buf_add_u64(out, time);
    buf_add_char(out, '"');
}

static void open_list(struct buf *out, const char *key) {
    json_add_key(out, key);
    buf_add_char(out, '[');
}

static void write_batch(struct buf *out, const struct batch *batch, const struct run_facts *facts) {
    json_add_comma(out);
    buf_add_text(out, "{\"resource\":{\"attributes\":[");
    put_string(out, "service.name", batch->process->name ?: "unknown_service");
    put_number(out, "process.pid", batch->process->pid);
    put_string(out, "host.name", facts->host);
    put_string(out, "tracer.cluster", facts->cluster);
    put_string(out, "tracer.run", facts->run);
    AUTO(buf_deinit) struct buf filters = {0};
    VEC_FOREACH (filter, &facts->filters)
        buf_printf(&filters, "%s%s", filters.length ? " " : "", *filter);
    put_string(out, "tracer.filter", filters.length ? buf_text(&filters) : NULL);
    buf_add_text(out,
                 "]},\"scopeSpans\":[{\"scope\":{\"name\":\"tracer\",\"version\":\"" TRACER_VERSION
                 "\"},\"spans\":[");
    buf_add(out, batch->spans.data, batch->spans.length);
    buf_add_text(out, "]}]}");
}

static void write_request(struct otlp *otlp) {
    buf_add_text(&otlp->out->buf, "{\"resourceSpans\":[");
    MAP_FOREACH (slot, &otlp->batches)
        write_batch(&otlp->out->buf, slot->value, otlp->facts);
    buf_add_text(&otlp->out->buf, "]}\n");
    output_commit(otlp->out);
    drop_batches(otlp);
}

static struct buf *spans_of(struct otlp *otlp, const struct traced_process *process) {
    if (otlp->waiting > REQUEST_SIZE)
        write_request(otlp);
    struct batch *batch = map_get(&otlp->batches, process->index);
    if (!batch) {
        batch = NEW(struct batch);
        batch->process = process;
        map_put(&otlp->batches, process->index, batch);
    }
    return &batch->spans;
}

static uint64_t hash_text(const char *text) {
    return text ? XXH3_64bits(text, strlen(text)) : 0;
}

// Ids depend only on the record, so exports of one run agree, as do the nodes of one cluster.
static struct span_ids make_ids(struct otlp *otlp, uint64_t time, uint64_t number,
                                struct slice tag) {
    const uint64_t identity[] = {hash_text(otlp->facts->run), time, number};
    struct span_ids ids = {XXH3_128bits(identity, sizeof identity),
                           XXH3_64bits(identity, sizeof identity) | 1};
    if (tag.length) {
        otlp->text.length = 0;
        json_scan_add_text(&otlp->text, tag);
        ids.trace = XXH3_128bits_withSeed(otlp->text.data, otlp->text.length,
                                          hash_text(otlp->facts->cluster));
    }
    return ids;
}

static void put_ids(struct buf *out, struct span_ids ids) {
    buf_printf(out, "\"traceId\":\"%016" PRIx64 "%016" PRIx64 "\",\"spanId\":\"%016" PRIx64 "\"",
               ids.trace.high64, ids.trace.low64, ids.span);
}

// Leaves the span open within its attributes.
static void begin_span(struct buf *out, const struct span *span, struct slice name, uint64_t start,
                       uint64_t end) {
    json_add_comma(out);
    buf_add_char(out, '{');
    put_ids(out, span->ids);
    if (span->caller.span && XXH128_isEqual(span->caller.trace, span->ids.trace)) {
        buf_printf(out, ",\"parentSpanId\":\"%016" PRIx64 "\"", span->caller.span);
    } else if (span->caller.span) {
        buf_add_text(out, ",\"links\":[{");
        put_ids(out, span->caller);
        buf_add_text(out, "}]");
    }
    json_add_key(out, "name");
    json_add_slice(out, name);
    json_put_u64(out, "kind", SPAN_KIND_INTERNAL);
    put_time(out, "startTimeUnixNano", start);
    put_time(out, "endTimeUnixNano", end);
    open_list(out, "attributes");
}

// Leaves the event open within its attributes.
static void begin_event(struct buf *out, struct slice name, uint64_t time) {
    json_add_comma(out);
    buf_add_text(out, "{\"name\":");
    json_add_slice(out, name);
    put_time(out, "timeUnixNano", time);
    open_list(out, "attributes");
}

static void put_call_attributes(struct otlp *otlp, struct buf *out,
                                const struct traced_call *call) {
    put_string(out, "code.function.name", call->function->name);
    put_string(out, "code.file.path", call->function->source);
    put_number(out, "code.line.number", call->function->line);
    put_number(out, "thread.id", call->thread->tid);
    put_string(out, "thread.name", call->thread->name);
    put_number(out, "tracer.goroutine", call->goroutine);
    put_number(out, "tracer.polls", call->future.polls);
    put_number(out, "tracer.busy_ns", call->future.busy);
    put_value(otlp, out, "tracer.call_id", call->id_json);
    put_inputs(otlp, out, call->args, call->kwargs, call->tag);
    if (call->outcome == OUTCOME_IN_FLIGHT)
        put_value(otlp, out, "tracer.in_flight", slice_of("true"));
    else if (call->outcome == OUTCOME_UNKNOWN)
        put_value(otlp, out, "tracer.why", call->value);
    else if (call->outcome == OUTCOME_RESULT)
        put_value(otlp, out, "tracer.result", call->value);
    put_value(otlp, out, "tracer.err", call->error);
    put_value(otlp, out, "tracer.errno", call->error_number);
    put_value(otlp, out, "tracer.outputs", call->outputs);
}

static void put_failure(struct otlp *otlp, struct buf *out, struct span *span,
                        const struct traced_call *call) {
    bool raised = call->outcome == OUTCOME_RAISED;
    otlp->text.length = 0;
    buf_add_text(&otlp->text, raised ? "" : "returned ");
    json_scan_add_text(&otlp->text, call->value);
    buf_printf(out, ",\"status\":{\"code\":%d,\"message\":", STATUS_CODE_ERROR);
    json_add_slice(out, buf_slice(&otlp->text));
    buf_add_char(out, '}');
    if (!raised)
        return;
    begin_event(&span->events, slice_of("exception"), call->start + call->duration);
    put_value(otlp, &span->events, "exception.message", call->value);
    buf_add_text(&span->events, "]}");
}

static void write_call(struct otlp *otlp, struct span *span, const struct traced_call *call) {
    struct buf *out = spans_of(otlp, call->thread->process);
    size_t before = out->length;
    begin_span(out, span, slice_of(call->function->label), call->start,
               call->start + call->duration);
    put_call_attributes(otlp, out, call);
    buf_add_char(out, ']');
    if (call->failed)
        put_failure(otlp, out, span, call);
    if (span->events.length) {
        open_list(out, "events");
        buf_add(out, span->events.data, span->events.length);
        buf_add_char(out, ']');
    }
    if (span->event_count > MAX_EVENTS)
        json_put_u64(out, "droppedEventsCount", span->event_count - MAX_EVENTS);
    buf_add_char(out, '}');
    otlp->waiting += out->length - before;
}

static struct span *open_span(const struct otlp *otlp, const struct traced_call *call) {
    return call ? map_get(&otlp->open, call->serial) : NULL;
}

static void enter_call(struct otlp *otlp, const struct traced_call *call) {
    const struct span *caller = open_span(otlp, call->parent);
    struct span *span = NEW(struct span);
    span->ids = make_ids(otlp, call->start, call->id, call->tag);
    if (caller)
        span->caller = caller->ids;
    if (caller && !call->tag.length)
        span->ids.trace = caller->ids.trace;
    map_put(&otlp->open, call->serial, span);
}

// A mark is an event of the call that it is in; outside any, a span of no length.
static void add_mark(struct otlp *otlp, const struct walk_step *step) {
    const struct record *record = step->record;
    struct span *span = open_span(otlp, step->call);
    if (span && ++span->event_count > MAX_EVENTS)
        return;
    AUTO(buf_deinit) struct buf name = {0};
    timeline_event_add_title(&name, step);
    struct buf *out = span ? &span->events : spans_of(otlp, step->thread->process);
    size_t before = out->length;
    if (span) {
        begin_event(out, buf_slice(&name), record->time);
    } else {
        struct span own = {.ids = make_ids(otlp, record->time, ~otlp->loose_marks++, record->tag)};
        begin_span(out, &own, buf_slice(&name), record->time, record->time);
    }
    put_inputs(otlp, out, record->args, record->kwargs, record->tag);
    buf_add_text(out, "]}");
    otlp->waiting += span ? 0 : out->length - before;
}

struct error *report_otlp(struct walk *walk, struct output *out) {
    AUTO(otlp_deinit) struct otlp otlp = {.out = out, .facts = walk_facts(walk)};
    for (const struct walk_step *step; !out->error && (step = walk_next(walk));) {
        if (step->kind == WALK_ENTRY) {
            enter_call(&otlp, step->call);
        } else if (step->kind == WALK_EXIT) {
            struct span *span = map_remove(&otlp.open, step->call->serial);
            if (step->selected)
                write_call(&otlp, span, step->call);
            span_destroy(span);
        } else if (timeline_event_kind(step) == TIMELINE_EVENT_MARK) {
            add_mark(&otlp, step);
        }
    }
    TRY(walk_take_error(walk));
    write_request(&otlp);
    omissions_notify(out->notices, otlp.facts);
    return NULL;
}
