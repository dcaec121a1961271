#include "report/timeline/timeline_events.h"

#include "base/json.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/invocation.h"

static enum timeline_event_kind process_timeline_event_kind(struct slice event) {
    if (json_scan_equals(event, EV_SIGNAL))
        return TIMELINE_EVENT_FATAL;
    return json_scan_equals(event, EV_EXEC) || json_scan_equals(event, EV_EXIT)
               ? TIMELINE_EVENT_INFO
               : TIMELINE_EVENT_NONE;
}

enum timeline_event_kind timeline_event_kind(const struct walk_step *step) {
    if (step->kind != WALK_LINE || step->sample || !step->selected || !step->record->time)
        return TIMELINE_EVENT_NONE;
    if (step->record->kind == RECORD_MARK)
        return step->thread ? TIMELINE_EVENT_MARK : TIMELINE_EVENT_NONE;
    // Restated for a later part: it was drawn already, or lies before all that is left.
    if (json_scan_member(step->record->line, KEY_AGAIN).length)
        return TIMELINE_EVENT_NONE;
    switch (step->record->kind) {
    case RECORD_PROC:
        return process_timeline_event_kind(json_scan_member(step->record->line, KEY_EV));
    case RECORD_STACK:
        return step->record->goroutine ? TIMELINE_EVENT_NONE : TIMELINE_EVENT_INFO;
    case RECORD_HANG:
    case RECORD_RESUMED:
    case RECORD_WINDOW:
        return TIMELINE_EVENT_INFO;
    case RECORD_LOST:
    case RECORD_GAP:
    case RECORD_MUTED:
    case RECORD_UNPROBED:
    case RECORD_PAUSED:
        return TIMELINE_EVENT_HOLE;
    default:
        return TIMELINE_EVENT_NONE;
    }
}

// Appends the line's value for `key` between two texts, if it has one.
static void add_field(struct buf *out, const struct record *record, const char *before,
                      const char *key, const char *after) {
    struct slice value = json_scan_member(record->line, key);
    if (!value.length)
        return;
    buf_add_text(out, before);
    json_scan_add_text(out, value);
    buf_add_text(out, after);
}

static void add_process_title(struct buf *out, const struct record *record) {
    struct slice event = json_scan_member(record->line, KEY_EV);
    if (json_scan_equals(event, EV_SIGNAL))
        add_field(out, record, "", KEY_SIG, "");
    else
        add_field(out, record, "", KEY_EV, "");
    add_field(out, record, " ", json_scan_equals(event, EV_EXIT) ? KEY_RC : KEY_NAME, "");
}

void timeline_event_add_title(struct buf *out, const struct walk_step *step) {
    const struct record *record = step->record;
    switch (record->kind) {
    case RECORD_MARK:
        add_field(out, record, "", KEY_NAME, "");
        break;
    case RECORD_PROC:
        add_process_title(out, record);
        break;
    case RECORD_HANG:
        add_field(out, record, "", KEY_FN, " ");
        buf_printf(out, "open for %s", format_duration(record->duration).text);
        break;
    case RECORD_STACK:
        buf_add_text(out,
                     json_scan_member(record->line, KEY_RUNNING).length ? "running" : "blocked");
        add_field(out, record, " in ", KEY_SYSCALL, "");
        break;
    case RECORD_LOST:
        if (!record_number(record, KEY_N) && record_number(record, KEY_SAMPLES))
            add_field(out, record, "", KEY_SAMPLES, " samples dropped");
        else
            buf_printf(out, "%s lost", describe_count(record_number(record, KEY_N), "event").text);
        break;
    case RECORD_GAP:
        add_field(out, record, "", KEY_FILE, " ");
        if (record->has_duration)
            buf_printf(out, "not probed for %s", format_duration(record->duration).text);
        else
            add_field(out, record, "process ", KEY_PID, " not probed from here on");
        break;
    case RECORD_WINDOW:
        add_field(out, record, "", KEY_WHY, ": ");
        buf_printf(out, "the last %s were written", format_duration(record->duration).text);
        break;
    case RECORD_UNPROBED:
        add_field(out, record, "", KEY_N, " functions of ");
        add_field(out, record, "", KEY_FILE, " not probed");
        break;
    default:
        add_field(out, record, "", KEY_P, "");
        add_field(out, record, " ", KEY_FN, "");
    }
}

static void put_value(struct buf *out, const char *key, struct slice value) {
    if (!value.length)
        return;
    json_add_key(out, key);
    json_scan_add_compact(out, value);
}

// An ouroboros file has each list as one string.
static void put_list_text(struct buf *out, const char *key, struct slice list) {
    if (json_scan_type(list) == JSON_SCAN_STRING && !json_scan_equals(list, ""))
        put_value(out, key, list);
}

static void put_argument(struct buf *out, struct slice name, uint64_t *unnamed,
                         struct slice value) {
    json_add_comma(out);
    if (name.length) {
        json_scan_add_compact(out, name);
    } else {
        buf_add_text(out, "\"[");
        buf_add_u64(out, (*unnamed)++);
        buf_add_text(out, "]\"");
    }
    buf_add_char(out, ':');
    json_scan_add_compact(out, value);
}

static void put_arguments(struct buf *out, const struct invocation *invocation) {
    put_list_text(out, "positional", invocation->args);
    put_list_text(out, "named", invocation->kwargs);
    uint64_t unnamed = 0;
    // Only a call with arguments of both kinds needs its signature read.
    if (invocation->function && invocation->args.length > 2 && invocation->kwargs.length > 2) {
        AUTO(vec_deinit) argument_list arguments = {0};
        invocation_list_arguments(invocation, &arguments);
        VEC_FOREACH (argument, &arguments)
            put_argument(out, argument->name, &unnamed, argument->value);
        return;
    }
    for (struct json_scan_items item = json_scan_items(invocation->args); json_scan_next(&item);)
        put_argument(out, item.key, &unnamed, item.value);
    for (struct json_scan_items item = json_scan_items(invocation->kwargs); json_scan_next(&item);)
        put_argument(out, item.key, &unnamed, item.value);
}

struct values {
    struct slice args, kwargs, tag, outcome;
};

static struct values values_of(const struct walk_step *step) {
    const struct traced_call *call = step->call;
    if (step->kind == WALK_EXIT)
        return (struct values){call->args, call->kwargs, call->tag, call->value};
    return (struct values){step->record->args, step->record->kwargs, .tag = step->record->tag};
}

static void put_seconds(struct buf *out, const char *key, uint64_t nanoseconds) {
    if (!nanoseconds)
        return;
    json_add_key(out, key);
    json_add_seconds(out, nanoseconds);
}

static void put_ending(struct buf *out, const struct traced_call *call) {
    put_value(out, "err", call->error);
    put_value(out, "errno", call->error_number);
    put_value(out, "outputs", call->outputs);
    put_seconds(out, "blocked", call->blocked);
    put_seconds(out, "queued", call->queued);
    if (call->future.number) {
        json_put_u64(out, "polls", call->future.polls);
        put_seconds(out, "busy", call->future.busy);
        put_seconds(out, "suspended", call_suspended(call));
    }
}

static size_t ending_size(const struct traced_call *call) {
    const size_t sizes[] = {call->error.length, call->error_number.length, call->outputs.length,
                            call->blocked ? sizeof "1234.123456789" : 0,
                            call->queued ? sizeof "1234.123456789" : 0};
    size_t size = call->future.number ? 3 * sizeof ",\"suspended\":1234.123456789" : 0;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        size += sizes[i] ? sizeof ",\"outputs\":" + sizes[i] : 0;
    return size;
}

void timeline_event_put_values(struct buf *out, const struct walk_step *step) {
    static const char *const outcome_keys[] = {
        [OUTCOME_RESULT] = "result", [OUTCOME_RAISED] = "raised", [OUTCOME_UNKNOWN] = "why"};
    struct values values = values_of(step);
    json_add_key(out, "args");
    buf_add_char(out, '{');
    put_arguments(out, &(struct invocation){step->kind == WALK_EXIT ? step->call->function : NULL,
                                            values.args, values.kwargs, values.tag});
    buf_add_char(out, '}');
    if (step->kind == WALK_EXIT && step->call->outcome != OUTCOME_IN_FLIGHT)
        put_value(out, outcome_keys[step->call->outcome], values.outcome);
    if (step->kind == WALK_EXIT)
        put_ending(out, step->call);
    put_value(out, "tag", values.tag);
}

size_t timeline_event_values_size(const struct walk_step *step) {
    struct values values = values_of(step);
    size_t size = sizeof ",\"args\":,\"result\":" + values.args.length + values.kwargs.length +
                  values.outcome.length;
    if (step->kind == WALK_EXIT)
        size += ending_size(step->call);
    if (values.tag.length)
        size += sizeof ",\"tag\":" + values.tag.length;
    if (json_scan_type(values.args) == JSON_SCAN_STRING)
        size += sizeof "{\"positional\":,\"named\":}";
    for (struct json_scan_items item = json_scan_items(values.args); json_scan_next(&item);)
        size += sizeof "\"[10]\":";
    return size;
}

void timeline_event_put_identity(struct buf *out, const struct walk_step *step) {
    bool is_call = step->kind == WALK_EXIT;
    uint64_t goroutine = is_call ? step->call->goroutine : step->record->goroutine;
    if (is_call)
        put_value(out, "id", step->call->id_json);
    if (goroutine)
        json_put_u64(out, "goroutine", goroutine);
}
