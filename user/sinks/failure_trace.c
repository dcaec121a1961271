#include "sinks/failure_trace.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"
#include "store/snapshots.h"

enum {
    SMALL_VALUE = 80 // characters
};

static const char *const markers[] = {
    [SNAPSHOT_PAST_DEPTH] = "depth cap reached — raise --debug-cache-depth to dump more",
    [SNAPSHOT_TOO_LARGE] = "size exceeded TRACER_DEBUG_CACHE_MAX",
    [SNAPSHOT_WRITE_FAILED] = "write failed — check that the debug dir is writable",
    [SNAPSHOT_SERIALIZE_FAILED] = "serialize failed",
};

void failure_trace_deinit(struct failure_trace *trace) {
    vec_deinit(&trace->frames);
    arena_deinit(&trace->arena);
}

// A line break in a name or message must not pass for a line of the trace.
static void add_untrusted(struct buf *out, const char *text) {
    text_add_printable(out, slice_of(text));
}

static char *snapshot_file(const struct failure_trace *trace, uint64_t hash) {
    return str_format("%s/%s", trace->snapshot_directory, snapshot_name(hash).text);
}

// Appends " = VALUE" if the value is small, and returns whether it is.
static bool add_small_value(const struct failed_argument *argument, struct buf *out) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_value(&text, slice_of(argument->value), SMALL_VALUE + 1);
    bool is_small = describe_width(&text, 0) <= SMALL_VALUE;
    if (is_small)
        buf_printf(out, " = %s", buf_text(&text));
    return is_small;
}

// Returns whether it shows the value.
static bool add_argument_text(const struct failure_trace *trace,
                              const struct failed_argument *argument, size_t index,
                              struct buf *out) {
    struct snapshot_result snapshot = argument->snapshot;
    buf_printf(out, "\n    arg[%zu] ", index);
    if (argument->name) {
        add_untrusted(out, argument->name);
        buf_add_char(out, ' ');
    }
    buf_add_text(out, ":: ");
    add_untrusted(out, argument->type ?: "?");
    if (snapshot.outcome == SNAPSHOT_NOT_WANTED) {
        buf_add_text(out, " = ");
        add_untrusted(out, argument->value);
        return true;
    }
    bool shown = add_small_value(argument, out);
    if (snapshot.outcome == SNAPSHOT_STORED) {
        AUTO_FREE char *path = snapshot_file(trace, snapshot.hash);
        buf_add_text(out, " -> ");
        add_untrusted(out, path);
    } else if (snapshot_is_hashed(snapshot)) {
        buf_printf(out, " (hash=%s, %s)", snapshot_hash_text(snapshot.hash).text,
                   markers[snapshot.outcome]);
    } else {
        buf_printf(out, " (%s)", markers[snapshot.outcome]);
    }
    return shown;
}

// Returns whether it shows all the values.
static bool add_frame_text(const struct failure_trace *trace, const struct failed_frame *frame,
                           struct buf *out) {
    buf_printf(out, "\n  frame %" PRIu64 " ", frame->number);
    add_untrusted(out, frame->function);
    if (frame->position.file) {
        buf_add_text(out, " (");
        add_untrusted(out, basename(frame->position.file));
        buf_printf(out, ":%u)", frame->position.line);
    }
    buf_printf(out, " call %" PRIu64, frame->call_id);
    bool all_shown = true;
    for (size_t i = 0; i < frame->argument_count; i++)
        all_shown &= add_argument_text(trace, &frame->arguments[i], i, out);
    return all_shown;
}

static void add_omission_text(const struct failure_trace *trace, struct buf *out) {
    buf_printf(out, "\n  (recursion cap reached: %s more call%s of ",
               format_count(trace->frames_omitted).text, text_plural(trace->frames_omitted));
    add_untrusted(out, trace->omitted_function);
    buf_printf(out, "%s left out — raise --debug-recursion-cap to see more)",
               trace->omitted_others ? " and others" : "");
}

// Paths and hashes don't show what went in, and that is the first thing a reader wants.
static void add_values_text(const struct failed_frame *frame, struct buf *out) {
    buf_add_text(out, "\n  innermost values: ");
    for (size_t i = 0; i < frame->argument_count; i++) {
        const struct failed_argument *argument = &frame->arguments[i];
        buf_add_text(out, i ? ", " : "");
        if (argument->name) {
            add_untrusted(out, argument->name);
            buf_add_char(out, '=');
        }
        add_untrusted(out, argument->value);
    }
}

void failure_trace_add_text(const struct failure_trace *trace, struct buf *out) {
    add_untrusted(out, trace->cause);
    buf_printf(out, " in thread %" PRIu32 ".%" PRIu32, trace->pid, trace->tid);
    if (!trace->frames.count) {
        buf_add_text(out, ", with no traced call open");
        return;
    }
    buf_add_text(out, " (innermost first):");
    bool innermost_shown = false;
    for (size_t i = 0; i < trace->frames.count; i++) {
        innermost_shown |= add_frame_text(trace, &trace->frames.items[i], out) && !i;
        if (trace->frames_omitted && trace->omitted_at == i + 1)
            add_omission_text(trace, out);
    }
    if (!innermost_shown)
        add_values_text(&trace->frames.items[0], out);
}

static void add_argument_json(const struct failure_trace *trace,
                              const struct failed_argument *argument, struct buf *out) {
    struct snapshot_result snapshot = argument->snapshot;
    struct file_name hash = snapshot_hash_text(snapshot.hash);
    AUTO_FREE char *path =
        snapshot.outcome == SNAPSHOT_STORED ? snapshot_file(trace, snapshot.hash) : NULL;
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_string(out, "name", argument->name);
    json_put_string(out, "type", argument->type);
    json_add_key(out, "value");
    buf_add_text(out, argument->value);
    json_put_string(out, "hash", snapshot_is_hashed(snapshot) ? hash.text : NULL);
    json_put_string(out, "path", path);
    json_put_string(out, "marker", markers[snapshot.outcome]);
    buf_add_char(out, '}');
}

static void add_frame_json(const struct failure_trace *trace, const struct failed_frame *frame,
                           struct buf *out) {
    struct source_position position = frame->position;
    AUTO_FREE char *source =
        position.file ? str_format("%s:%u", position.file, position.line) : NULL;
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_u64(out, "frame", frame->number);
    json_put_u64(out, "call_id", frame->call_id);
    json_put_string(out, "function", frame->function);
    json_put_string(out, "source", source);
    buf_add_text(out, ",\"arguments\":[");
    for (size_t i = 0; i < frame->argument_count; i++)
        add_argument_json(trace, &frame->arguments[i], out);
    buf_add_text(out, "]}");
}

void failure_trace_add_json(const struct failure_trace *trace, struct buf *out) {
    buf_add_char(out, '{');
    json_put_string(out, "cause", trace->cause);
    json_put_bool(out, "fatal", trace->fatal);
    buf_printf(out, ",\"thread\":\"%" PRIu32 ".%" PRIu32 "\",\"frames\":[", trace->pid, trace->tid);
    VEC_FOREACH (frame, &trace->frames)
        add_frame_json(trace, frame, out);
    buf_add_char(out, ']');
    json_put_u64(out, "frames_omitted", trace->frames_omitted);
    if (trace->native.signal)
        native_stack_add_json(&trace->native, out);
    buf_add_char(out, '}');
}
