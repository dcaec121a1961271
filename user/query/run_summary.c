#include "query/run_summary.h"

#include "base/text.h"
#include "query/describe.h"
#include "store/catalog.h"

enum {
    TEXT_WIDTH = 70
};

static struct slice member_of(const struct run_summary *summary, const char *key) {
    return json_scan_member(buf_slice(&summary->text), key);
}

static struct slice innermost_frame(struct slice failure) {
    struct json_scan_items frame = json_scan_items(json_scan_member(failure, "frames"));
    return json_scan_next(&frame) ? frame.value : (struct slice){0};
}

static uint64_t call_id_of(struct slice failure) {
    uint64_t id = 0;
    json_scan_u64(json_scan_member(innermost_frame(failure), "call_id"), &id);
    return id;
}

void run_summary_load(struct run_summary *summary, const char *path) {
    struct stored_run run = {.kind = STORED_DIRECTORY, .path = (char *)path};
    AUTO(buf_deinit) struct buf text = {0};
    if (!text_equal(path, "-"))
        error_destroy(stored_run_read_summary(&run, &text));
    struct slice object = json_scan_check(buf_slice(&text));
    buf_add(&summary->text, object.data, object.length);
    for (struct json_scan_items failure = json_scan_items(member_of(summary, "failures"));
         json_scan_next(&failure);)
        map_put(&summary->unseen_calls, call_id_of(failure.value), summary);
}

void run_summary_deinit(struct run_summary *summary) {
    buf_deinit(&summary->text);
    map_deinit(&summary->unseen_calls);
    text_map_deinit(&summary->fatal_threads);
    vec_deinit(&summary->missing);
    arena_deinit(&summary->arena);
}

void run_summary_see_failure(struct run_summary *summary, uint64_t call_id) {
    map_remove(&summary->unseen_calls, call_id);
}

void run_summary_see_signal(struct run_summary *summary, const struct traced_thread *thread) {
    size_t length = strlen(thread->label);
    if (!text_map_get(&summary->fatal_threads, thread->label, length))
        text_map_put(&summary->fatal_threads, thread->label, length, summary);
}

static bool was_seen(const struct run_summary *summary, struct slice failure) {
    AUTO(buf_deinit) struct buf thread = {0};
    json_scan_add_text(&thread, json_scan_member(failure, "thread"));
    bool fatal = json_scan_same(json_scan_member(failure, "fatal"), slice_of("true"));
    return !map_get(&summary->unseen_calls, call_id_of(failure)) ||
           (fatal && text_map_get(&summary->fatal_threads, buf_text(&thread), thread.length));
}

// handle returned -1, in handle(id=5000)
static const char *describe_failure(struct arena *arena, struct slice failure) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_text(&text, json_scan_member(failure, "cause"), TEXT_WIDTH);
    struct slice frame = innermost_frame(failure);
    if (!frame.length)
        return arena_string(arena, buf_text(&text));
    buf_add_text(&text, ", in ");
    describe_text(&text, json_scan_member(frame, "function"), TEXT_WIDTH);
    buf_add_char(&text, '(');
    size_t start = text.length;
    for (struct json_scan_items argument = json_scan_items(json_scan_member(frame, "arguments"));
         json_scan_next(&argument);) {
        struct slice name = json_scan_member(argument.value, "name");
        buf_add_text(&text, text.length > start ? ", " : "");
        if (json_scan_type(name) == JSON_SCAN_STRING) {
            describe_text(&text, name, TEXT_WIDTH);
            buf_add_char(&text, '=');
        }
        describe_value(&text, json_scan_member(argument.value, "value"), TEXT_WIDTH / 2);
    }
    describe_cut(&text, start, TEXT_WIDTH);
    return arena_format(arena, "%s)", buf_text(&text));
}

void run_summary_add_facts(struct run_summary *summary, struct run_facts *facts) {
    if (!facts->missing_parts && !facts->cut_runs && !facts->malformed && !facts->empty)
        return;
    struct slice error = member_of(summary, "store_error");
    if (json_scan_type(error) == JSON_SCAN_STRING) {
        AUTO(buf_deinit) struct buf text = {0};
        describe_text(&text, error, SIZE_MAX);
        facts->store_error = arena_string(&summary->arena, buf_text(&text));
    }
    summary->missing.count = 0;
    for (struct json_scan_items failure = json_scan_items(member_of(summary, "failures"));
         json_scan_next(&failure);)
        if (!was_seen(summary, failure.value))
            VEC_PUSH(&summary->missing, describe_failure(&summary->arena, failure.value));
    facts->missing_failures = (struct strings){summary->missing.items, summary->missing.count};
    json_scan_u64(member_of(summary, "failures_omitted"), &facts->unlisted_failures);
}
