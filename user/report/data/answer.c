#include "report/data/answer.h"

#include "base/json.h"
#include "query/omissions.h"
#include "query/stable.h"
#include "report/notes.h"

void answer_deinit(struct answer *answer) {
    for (size_t i = 0; i < ANSWER_MAX_IN_FLIGHT; i++)
        buf_deinit(&answer->in_flight[i]);
}

void answer_put_value(const struct answer *answer, const char *key, const struct traced_call *call,
                      struct slice value, struct slice literal, struct buf *out) {
    json_add_key(out, key);
    if (answer->stable)
        stable_add_value(out, call->function, value, literal, NULL);
    else
        json_scan_add_compact(out, value);
}

void answer_put_arguments(const struct answer *answer, const struct traced_call *call,
                          struct buf *out) {
    answer_put_value(answer, "args", call, call->args, call->literal, out);
    answer_put_value(answer, "kwargs", call, call->kwargs, call->literal, out);
}

void answer_put_identity(const struct traced_call *call, struct buf *out) {
    json_add_key(out, "started");
    json_scan_add_compact(out, json_scan_member(call->entry, KEY_T));
    json_add_key(out, "call_id");
    json_scan_add_compact(out, call->id_json);
}

void answer_put_place(const struct traced_call *call, struct buf *out) {
    if (call->cpu >= 0)
        json_put_u64(out, "cpu", call->cpu);
    else
        json_put_string(out, "cpu", NULL);
    json_put_string(out, "thread", call->thread->label);
}

void answer_put_seconds(struct buf *out, const char *key, uint64_t nanoseconds) {
    json_add_key(out, key);
    json_add_seconds(out, nanoseconds);
}

void answer_begin_item(struct buf *out) {
    json_add_comma(out);
    buf_add_char(out, '\n');
}

// They come newest first, so the ring ends up with the oldest.
void answer_add_in_flight(struct answer *answer, const struct traced_call *call) {
    struct buf *item = &answer->in_flight[answer->in_flight_count++ % ANSWER_MAX_IN_FLIGHT];
    item->length = 0;
    buf_add_char(item, '{');
    json_put_string(item, "name", call->function->name);
    if (!answer->stable) {
        answer_put_identity(call, item);
        answer_put_place(call, item);
    }
    answer_put_arguments(answer, call, item);
    buf_add_char(item, '}');
    buf_text(item);
}

static void put_unprobed(const struct run_facts *facts, struct buf *out) {
    buf_add_text(out, ",\"unprobed\":[");
    VEC_FOREACH (file, &facts->unprobed) {
        json_add_comma(out);
        buf_add_char(out, '{');
        json_put_string(out, "file", (*file)->path);
        if ((*file)->functions)
            json_put_u64(out, "functions", (*file)->functions);
        else
            json_put_string(out, "functions", NULL);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

void answer_put_start(const struct answer *answer, const struct run_facts *facts, struct buf *out) {
    buf_add_text(out, "{\"ok\":true");
    if (!answer->stable)
        json_put_string(out, "path", facts->path);
    json_put_u64(out, "calls_parsed", facts->calls);
    json_put_u64(out, "malformed", facts->malformed);
    json_put_u64(out, "lost", facts->lost);
    json_add_key(out, "muted");
    buf_add_char(out, '[');
    VEC_FOREACH (muted, &facts->muted) {
        json_add_comma(out);
        json_add_string(out, muted->function->name);
    }
    buf_add_char(out, ']');
    if (!answer->stable) {
        put_unprobed(facts, out);
        AUTO(buf_deinit) struct buf omissions = {0};
        omissions_describe(&omissions, facts, "");
        json_add_key(out, "omissions");
        notes_add_json(out, buf_slice(&omissions));
    }
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void answer_put_in_flight(struct answer *answer, struct buf *out) {
    const char *items[ANSWER_MAX_IN_FLIGHT];
    size_t count = 0;
    for (; count < ANSWER_MAX_IN_FLIGHT && count < answer->in_flight_count; count++)
        items[count] =
            answer->in_flight[(answer->in_flight_count - 1 - count) % ANSWER_MAX_IN_FLIGHT].data;
    if (answer->stable)
        qsort(items, count, sizeof *items, compare_texts);
    json_add_key(out, "in_flight");
    buf_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        answer_begin_item(out);
        buf_add_text(out, items[i]);
    }
    buf_add_char(out, ']');
    json_put_bool(out, "in_flight_truncated", count < answer->in_flight_count);
}
