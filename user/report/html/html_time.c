#include "report/html/html_time.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/order.h"
#include "query/paths.h"

enum {
    MOST_LISTED = 500, // of the functions, and of the causes of waiting
    HOTSPOT_WIDTH = 140,
    // A flame graph has the paths with at least this share of the time.
    FLAME_RESOLUTION = 10 * 1000,
};

// Empties the text.
static void take_string(struct buf *out, const char *key, struct buf *text) {
    json_put_string(out, key, buf_text(text));
    text->length = 0;
}

static void put_hotspots(struct buf *out, const struct hotspots *hotspots) {
    AUTO(buf_deinit) struct buf text = {0};
    buf_add_text(out, ",\"hotspots\":[");
    for (size_t i = 0; i < MIN(hotspots->all.count, MOST_LISTED); i++) {
        const struct hotspot *hotspot = hotspots->all.items[i];
        const struct traced_function *function = hotspot->entered_from ?: hotspot->function;
        json_add_comma(out);
        buf_add_char(out, '{');
        hotspot_describe(&text, hotspot, HOTSPOT_WIDTH);
        take_string(out, "text", &text);
        json_put_string(out, "name", function ? function->label : "");
        json_put_u64(out, "self", hotspot->self);
        json_put_u64(out, "total", hotspot->total);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void put_causes(struct buf *out, const char *key, const cause_list *causes) {
    AUTO(buf_deinit) struct buf text = {0};
    json_add_key(out, key);
    buf_add_char(out, '[');
    for (size_t i = 0; i < MIN(causes->count, MOST_LISTED); i++) {
        const struct wait_cause *cause = causes->items[i];
        json_add_comma(out);
        buf_add_char(out, '{');
        json_put_string(out, "text", cause->text);
        cause_describe_details(&text, cause);
        take_string(out, "details", &text);
        json_put_u64(out, "time", cause->time);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

// Each path is [depth, name, total], and comes before those that extend it.
static void put_flame(struct buf *out, const char *key, const struct profile *profile,
                      enum time_source source) {
    AUTO(paths_deinit) struct paths paths = {0};
    paths_add_profile(&paths, profile, source);
    paths_finish(&paths);
    uint64_t least = paths.root.total / FLAME_RESOLUTION + 1;
    json_add_key(out, key);
    buf_add_char(out, '[');
    for (const struct path *path = &paths.root; (path = path_next(path, least));) {
        json_add_comma(out);
        buf_printf(out, "[%u,", path->depth);
        json_add_string(out, path_label(path));
        buf_printf(out, ",%" PRIu64 "]", path->total);
    }
    buf_add_char(out, ']');
}

void html_time_put(struct buf *out, const struct time_report *report,
                   const struct run_facts *facts) {
    const struct profile *profile = &report->profile;
    AUTO(buf_deinit) struct buf text = {0};
    json_add_key(out, "time");
    buf_add_char(out, '{');
    json_put_u64(out, "running", profile->time[ACTIVITY_RUNNING]);
    json_put_u64(out, "samples", profile->samples);
    json_put_u64(out, "cutSamples", profile->cut_samples);
    put_hotspots(out, &report->hotspots);
    time_report_describe_hot_path(&text, report);
    take_string(out, "hotPath", &text);
    time_report_describe_threads(&text, report);
    take_string(out, "threads", &text);
    json_put_u64(out, "waiting", report->waiting.time);
    put_causes(out, "causes", &report->waiting.causes);
    json_put_u64(out, "idleThreads", report->waiting.idle_threads);
    put_causes(out, "idle", &report->waiting.idle);
    time_report_describe_next_command(&text, report, facts);
    take_string(out, "command", &text);
    put_flame(out, "cpu", profile, TIME_ON_CPU);
    put_flame(out, "wall", profile, TIME_ON_WALL);
    buf_add_char(out, '}');
}
