// One page that needs nothing else: the viewer, and the run as compressed data elements.
// No text from the record is ever written as markup.
#include <inttypes.h>
#include <zlib.h>

#include "base/json.h"
#include "base/order.h"
#include "query/omissions.h"
#include "report/formats.h"
#include "report/html/html_samples.h"
#include "report/html/html_summary.h"
#include "report/html/page.h"
#include "report/notes.h"
#include "report/timeline/size_limit.h"
#include "report/timeline/timeline_events.h"
#include "report/timeline/tracks.h"

enum {
    // Showing a call's values unpacks its whole block.
    BLOCK_ENTRIES = 4096,
    // Two million calls, or fewer where their values are long.
    ENTRY_WEIGHT = 200,
    WEIGHT_LIMIT = 2 * 1000 * 1000 * ENTRY_WEIGHT,
    MOST_SAMPLES = 300 * 1000, // with the waits
    COMPRESSION_LEVEL = 2,
};

// As in viewer/run.js.
enum entry_state {
    ENTRY_RETURNED,
    ENTRY_FAILED,
    ENTRY_UNKNOWN,
    ENTRY_OPEN,
    ENTRY_MARK,
    // Added to those: the call is there only because an entry beneath it is.
    ENTRY_ONLY_CALLER = 8,
};

struct html {
    struct output *out;
    struct html_summary summary;
    struct size_limit size_limit, sample_limit;
    struct html_samples samples;
    struct tracks tracks;
    struct text_map mark_indexes;
    VEC(const char *) marks;
    struct arena arena;

    // An entry is a call or a mark: eight numbers, and a line of values.
    uint64_t entries, previous_start, previous_serial;
    struct map callers; // the open calls that have an entry directly beneath them, by serial
    struct buf numbers, values;
    struct buf text, packed;
};

static void html_deinit(struct html *html) {
    html_summary_deinit(&html->summary);
    html_samples_deinit(&html->samples);
    tracks_deinit(&html->tracks);
    map_deinit(&html->callers);
    text_map_deinit(&html->mark_indexes);
    vec_deinit(&html->marks);
    arena_deinit(&html->arena);
    buf_deinit(&html->numbers);
    buf_deinit(&html->values);
    buf_deinit(&html->text);
    buf_deinit(&html->packed);
}

// Empties `data`.
static struct error *write_element(struct html *html, const char *attribute, struct buf *data) {
    uLongf size = compressBound(data->length);
    unsigned char *packed = (unsigned char *)buf_reserve(&html->packed, size);
    int result = compress2(packed, &size, (Bytef *)data->data, data->length, COMPRESSION_LEVEL);
    if (result != Z_OK)
        return error_create("can't compress the report's data: %s", zError(result));
    data->length = 0;
    buf_printf(&html->out->buf, "<script type=\"application/octet-stream\" %s>", attribute);
    page_add_base64(&html->out->buf, packed, size);
    buf_add_text(&html->out->buf, "</script>\n");
    output_commit(html->out);
    return NULL;
}

static struct error *write_block(struct html *html) {
    if (!html->numbers.length)
        return NULL;
    buf_add_char(&html->numbers, ']');
    TRY(write_element(html, "class=\"calls\"", &html->numbers));
    return write_element(html, "class=\"values\"", &html->values);
}

static size_t mark_index(struct html *html, const struct walk_step *step) {
    html->text.length = 0;
    timeline_event_add_title(&html->text, step);
    const char *name = buf_text(&html->text);
    size_t *index = text_map_get(&html->mark_indexes, name, html->text.length);
    if (!index) {
        index = arena_copy(&html->arena, &html->marks.count, sizeof *index);
        VEC_PUSH(&html->marks, text_map_put(&html->mark_indexes, name, html->text.length, index));
    }
    return *index;
}

static enum entry_state state_of(const struct walk_step *step) {
    if (step->kind != WALK_EXIT)
        return ENTRY_MARK;
    if (step->call->failed)
        return ENTRY_FAILED;
    if (step->call->outcome == OUTCOME_IN_FLIGHT)
        return ENTRY_OPEN;
    return step->call->outcome == OUTCOME_UNKNOWN ? ENTRY_UNKNOWN : ENTRY_RETURNED;
}

static struct error *add_entry(struct html *html, const struct walk_step *step, struct placement at,
                               bool only_caller) {
    bool is_call = step->kind == WALK_EXIT;
    const struct traced_call *caller = is_call ? step->call->parent : step->call;
    if (caller && caller->outcome == OUTCOME_IN_FLIGHT)
        map_put(&html->callers, caller->serial, html);
    if (!html->numbers.length) {
        buf_add_char(&html->numbers, '[');
        html->previous_start = html->summary.origin;
        html->previous_serial = 0;
    }
    // A mark has no serial of its own, and repeats the one before.
    uint64_t serial = is_call ? step->call->serial : html->previous_serial;
    const uint64_t columns[] = {
        at.start - html->previous_start,
        is_call ? step->call->duration : 0,
        is_call ? step->call->function->index : mark_index(html, step),
        at.track->index,
        at.level,
        state_of(step) + (only_caller ? ENTRY_ONLY_CALLER : 0),
        serial - html->previous_serial,
        serial - (caller ? caller->serial : UINT64_MAX),
    };
    html->previous_serial = serial;
    html->previous_start = at.start;
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        json_add_comma(&html->numbers);
        buf_add_i64(&html->numbers, (int64_t)columns[i]);
    }

    buf_add_char(&html->values, '{');
    timeline_event_put_identity(&html->values, step);
    json_put_string(&html->values, "thread", (is_call ? step->call->thread : step->thread)->label);
    if (is_call && step->call->stack)
        json_put_i64(&html->values, "stack", html_samples_stack(&html->samples, step->call->stack));
    buf_add_text(&html->values, "}\t{");
    timeline_event_put_values(&html->values, step);
    buf_add_text(&html->values, "}\t");
    struct slice tag = is_call ? step->call->tag : step->record->tag;
    if (tag.length)
        json_scan_add_compact(&html->values, tag);
    buf_add_char(&html->values, '\n');
    return ++html->entries % BLOCK_ENTRIES ? NULL : write_block(html);
}

static bool is_entry(const struct walk_step *step) {
    return step->kind == WALK_EXIT ? step->selected
                                   : timeline_event_kind(step) == TIMELINE_EVENT_MARK;
}

static uint64_t weight_of(const struct walk_step *step) {
    size_t size = timeline_event_values_size(step);
    return MAX(size, ENTRY_WEIGHT);
}

static struct error *summarize(struct html *html, struct walk *walk) {
    TRY(walk_allow_rewind(walk));
    for (const struct walk_step *step; (step = walk_next(walk));) {
        html_summary_add(&html->summary, step);
        if (is_entry(step))
            size_limit_weigh(&html->size_limit, step, weight_of(step));
        else if (step->sample && step->selected)
            size_limit_weigh(&html->sample_limit, step, 1);
    }
    TRY(walk_take_error(walk));
    TRY(time_report_finish(&html->summary.time, walk));
    size_limit_settle(&html->sample_limit, 0);
    html_summary_finish(&html->summary, walk_facts(walk));
    size_limit_settle(&html->size_limit, 0);
    return walk_rewind(walk);
}

static struct error *write_entries(struct html *html, struct walk *walk) {
    for (const struct walk_step *step; !html->out->error && (step = walk_next(walk));) {
        bool drawn = is_entry(step) && size_limit_admits(&html->size_limit, step, weight_of(step));
        if (step->kind == WALK_ENTRY) {
            tracks_enter(&html->tracks, step->call);
        } else if (step->kind == WALK_EXIT) {
            struct placement at = tracks_exit(&html->tracks, step->call);
            bool is_caller = map_remove(&html->callers, step->call->serial);
            TRY(drawn || is_caller ? add_entry(html, step, at, !drawn) : NULL);
        } else if (drawn) {
            TRY(add_entry(html, step, tracks_place_line(&html->tracks, step), false));
        } else if (step->sample && step->selected &&
                   size_limit_admits(&html->sample_limit, step, 1)) {
            html_samples_add(&html->samples, step, &html->tracks, html->summary.origin);
        }
    }
    TRY(walk_take_error(walk));
    TRY(write_block(html));
    html_samples_write(&html->numbers, &html->samples);
    return write_element(html, "id=\"samples\"", &html->numbers);
}

static void put_tracks(struct buf *out, const struct tracks *tracks) {
    AUTO(buf_deinit) struct buf text = {0};
    json_add_key(out, "tracks");
    buf_add_char(out, '[');
    VEC_FOREACH (track, &tracks->all) {
        const struct track_group *group = (*track)->group;
        json_add_comma(out);
        buf_add_char(out, '{');
        text.length = 0;
        track_add_name(&text, *track);
        json_put_string(out, "name", buf_text(&text));
        text.length = 0;
        if (group->thread)
            buf_printf(&text, "thread %" PRIu64 " of ", group->thread->tid);
        buf_printf(&text, "%s %" PRIu64, group->process->name ?: "process", group->process->pid);
        json_put_string(out, "process", buf_text(&text));
        json_put_string(out, "thread", group->thread ? group->thread->label : "");
        json_put_u64(out, "pid", group->process->pid);
        json_put_u64(out, "group", group->first->index);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static struct error *write_summary(struct html *html, struct walk *walk) {
    AUTO(buf_deinit) struct buf json = {0};
    AUTO(buf_deinit) struct buf notes = {0};
    size_limit_describe(&notes, &html->size_limit);
    size_limit_describe(&notes, &html->sample_limit);
    notes_announce(html->out, buf_slice(&notes));
    omissions_describe(&notes, walk_facts(walk), "");

    buf_add_char(&json, '{');
    html_summary_put(&json, &html->summary, walk_facts(walk));
    put_tracks(&json, &html->tracks);
    json_put_bool(&json, "filtered", walk_is_filtered(walk));
    json_put_u64(&json, "entries", html->entries);
    json_put_u64(&json, "blockSize", BLOCK_ENTRIES);
    json_add_key(&json, "marks");
    json_add_strings(&json, (struct strings){html->marks.items, html->marks.count});
    json_add_key(&json, "notes");
    notes_add_json(&json, buf_slice(&notes));
    buf_add_char(&json, '}');
    return write_element(html, "id=\"summary\"", &json);
}

struct error *report_html(struct walk *walk, struct output *out) {
    AUTO(html_deinit) struct html html = {.out = out};
    html_summary_init(&html.summary);
    html.size_limit.max_weight = walk_has_window(walk) ? UINT64_MAX : WEIGHT_LIMIT;
    html.sample_limit.max_weight = walk_has_window(walk) ? UINT64_MAX : MOST_SAMPLES;
    TRY(summarize(&html, walk));
    page_add_start(&out->buf);
    TRY(write_entries(&html, walk));
    TRY(write_summary(&html, walk));
    page_add_end(&out->buf);
    return NULL;
}
