#include "report/html/html_findings.h"

#include "base/json.h"
#include "query/describe.h"

enum {
    FRAMES_IN_BRIEF = 7,
    CUT_WIDTH = 200,
};

static void open_list(struct buf *out, const char *key) {
    json_add_key(out, key);
    buf_add_char(out, '[');
}

static void open_item(struct buf *out) {
    json_add_comma(out);
    buf_add_char(out, '{');
}

// Appends the text as the next string, and empties it.
static void take_string(struct buf *out, struct buf *text) {
    json_add_string(out, buf_text(text));
    text->length = 0;
}

static void put_place(struct buf *out, const struct place *place) {
    if (!place)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    buf_add_text(out, ",\"place\":{\"brief\":");
    place_describe(&text, place, FRAMES_IN_BRIEF);
    take_string(out, &text);
    place_describe_mutex(&text, place);
    json_add_key(out, "mutex");
    take_string(out, &text);
    describe_text(&text, place->cut, CUT_WIDTH);
    json_add_key(out, "cut");
    take_string(out, &text);
    open_list(out, "frames");
    size_t number = 0;
    for (struct json_scan_items frame = json_scan_items(place->frames); json_scan_next(&frame);) {
        const struct frame_call *call = place->calls ? place->calls[number] : NULL;
        place_describe_frame_call(&text, place, frame.value, number++);
        open_item(out);
        json_add_key(out, "text");
        take_string(out, &text);
        if (call && call->text)
            json_put_u64(out, "serial", call->serial);
        buf_add_char(out, '}');
    }
    buf_add_text(out, "]}");
}

// Leaves its object open.
static void open_thread(struct buf *out, const struct traced_thread *thread,
                        const struct place *place) {
    AUTO(buf_deinit) struct buf name = {0};
    describe_thread(&name, thread);
    open_item(out);
    json_put_string(out, "name", buf_text(&name));
    put_place(out, place);
}

static void put_crashes(struct buf *out, const struct findings *findings) {
    open_list(out, "crashes");
    VEC_FOREACH (crash, &findings->crashes) {
        open_thread(out, crash->thread, crash->place);
        json_put_string(out, "signal", crash->signal);
        json_put_string(out, "address", crash->address);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void put_deadlocks(struct buf *out, const struct findings *findings) {
    open_list(out, "deadlocks");
    VEC_FOREACH (deadlock, &findings->deadlocks) {
        json_add_comma(out);
        buf_add_char(out, '[');
        VEC_FOREACH (member, &deadlock->threads) {
            open_thread(out, (*member)->thread, (*member)->place);
            buf_add_char(out, '}');
        }
        buf_add_char(out, ']');
    }
    buf_add_char(out, ']');
}

static void add_lane(struct buf *out, const struct open_lane *open) {
    AUTO(buf_deinit) struct buf name = {0};
    lane_describe(&name, open->lane);
    open_item(out);
    json_put_string(out, "name", buf_text(&name));
    json_put_string(out, "signal", open->signal);
    json_put_bool(out, "hung", open->hung);
    put_place(out, open_lane_place(open));
    open_list(out, "serials");
    VEC_FOREACH (call, &open->calls) {
        json_add_comma(out);
        buf_add_u64(out, call->serial);
    }
    buf_add_text(out, "]}");
}

static void add_stack(struct buf *out, const struct stack_group *group) {
    AUTO(buf_deinit) struct buf name = {0};
    open_item(out);
    json_put_bool(out, "waitsForLock", group->waits_for_lock);
    put_place(out, group->place);
    open_list(out, "threads");
    VEC_FOREACH (thread, &group->threads) {
        describe_thread(&name, *thread);
        json_add_comma(out);
        take_string(out, &name);
    }
    buf_add_text(out, "]}");
}

void html_findings_put(struct buf *out, const struct findings *findings,
                       const struct outliers *outliers) {
    put_crashes(out, findings);
    put_deadlocks(out, findings);
    json_put_bool(out, "urgent", findings_are_urgent(findings));
    json_put_string(out, "stacksTitle", findings_stacks_title(findings));
    open_list(out, "lanes");
    VEC_FOREACH (open, &findings->open)
        add_lane(out, open);
    buf_add_char(out, ']');
    open_list(out, "stacks");
    VEC_FOREACH (group, &findings->stacks)
        add_stack(out, *group);
    buf_add_char(out, ']');
    json_put_u64(out, "hangCount", findings->ended_hang_count);
    open_list(out, "hangs");
    VEC_FOREACH (call, &findings->ended_hangs) {
        open_item(out);
        json_put_u64(out, "serial", call->serial);
        json_put_string(out, "text", call->text);
        put_place(out, call->hang);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
    open_list(out, "slowest");
    VEC_FOREACH (call, &outliers->found) {
        open_item(out);
        json_put_u64(out, "serial", (*call)->serial);
        json_put_u64(out, "usual", (*call)->usual);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}
