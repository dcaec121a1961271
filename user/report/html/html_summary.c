#include "report/html/html_summary.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/totals.h"
#include "report/html/html_findings.h"
#include "report/html/html_time.h"
#include "report/timeline/timeline_events.h"

enum {
    MAX_EVENTS = 2000, // a fatal signal is kept even past this
    MAX_FOUND_CALLS = 10 * 1000,
    CALL_WIDTH = 90,
    SLOWEST_CALLS = 5,
    // The flame graph has the paths with at least this share of the time.
    FLAME_RESOLUTION = 100 * 1000,
};

void html_summary_init(struct html_summary *summary) {
    *summary =
        (struct html_summary){.findings = {.most_calls = MAX_FOUND_CALLS, .width = CALL_WIDTH}};
}

void html_summary_deinit(struct html_summary *summary) {
    findings_deinit(&summary->findings);
    outliers_deinit(&summary->outliers);
    stats_deinit(&summary->stats);
    time_report_deinit(&summary->time);
    paths_deinit(&summary->paths);
    vec_deinit(&summary->events);
    arena_deinit(&summary->arena);
}

static void cover(struct html_summary *summary, uint64_t start, uint64_t duration) {
    if (!summary->end || start < summary->start)
        summary->start = start;
    if (start + duration >= summary->end)
        summary->end = start + duration + 1;
}

static void add_call(struct html_summary *summary, const struct traced_call *call) {
    stats_add(&summary->stats, call);
    outliers_add(&summary->outliers, call, NULL);
    cover(summary, call->start, call->duration);
    summary->calls++;
    summary->open += call->outcome == OUTCOME_IN_FLIGHT;
    summary->failed += call->failed;
}

// From the first line that has a command; an `exec` line's is the one that the user typed.
static void note_command(struct html_summary *summary, const struct record *record) {
    if (record->kind == RECORD_EXEC)
        summary->has_status =
            json_scan_i64(json_scan_member(record->line, KEY_RC), &summary->status);
    else if (record->kind != RECORD_PROC || summary->command)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    for (struct json_scan_items word = json_scan_items(json_scan_member(record->line, KEY_CMD));
         json_scan_next(&word);) {
        buf_add_text(&text, text.length ? " " : "");
        json_scan_add_text(&text, word.value);
    }
    if (text.length)
        summary->command = arena_string(&summary->arena, buf_text(&text));
}

static void end_pause(struct html_summary *summary, uint64_t time) {
    if (!summary->pause)
        return;
    struct html_event *pause = &summary->events.items[summary->pause - 1];
    pause->duration = time > pause->time ? time - pause->time : 0;
    summary->pause = 0;
}

// The recorder mutes up to thousands of functions in one step, which makes one event.
static bool joins_muting(struct html_summary *summary, const struct record *record) {
    if (record->kind != RECORD_MUTED || !summary->muted)
        return false;
    struct html_event *muting = &summary->events.items[summary->muted - 1];
    bool joins = record->time - muting->time < 10 * MILLISECOND;
    muting->more_muted += joins;
    return joins;
}

// What the flight recorder left out before a window must not look like an idle stretch. It does not
// widen the timeline.
static void add_window(struct html_summary *summary, const struct record *record) {
    uint64_t from = summary->window_end, calls = record_number(record, KEY_CALLS);
    uint64_t to = record->time - MIN(record->duration, record->time);
    summary->window_end = record->time;
    if (calls && from < to && summary->events.count < MAX_EVENTS)
        VEC_PUSH(&summary->events,
                 (struct html_event){from, to - from,
                                     .text = arena_format(&summary->arena, "%s left out by --last",
                                                          describe_count(calls, "call").text)});
}

static void add_timeline_event(struct html_summary *summary, const struct walk_step *step) {
    const struct record *record = step->record;
    enum timeline_event_kind kind = timeline_event_kind(step);
    if (record->kind == RECORD_RESUMED)
        end_pause(summary, record->time);
    if (record->kind == RECORD_WINDOW && kind != TIMELINE_EVENT_NONE)
        add_window(summary, record);
    if (kind == TIMELINE_EVENT_NONE || (kind == TIMELINE_EVENT_INFO && record->kind != RECORD_HANG))
        return;
    uint64_t duration = record->kind == RECORD_GAP ? record->duration : 0;
    cover(summary, record->time, duration);
    if (kind == TIMELINE_EVENT_MARK || joins_muting(summary, record) ||
        (kind != TIMELINE_EVENT_FATAL && summary->events.count >= MAX_EVENTS))
        return;
    AUTO(buf_deinit) struct buf text = {0};
    timeline_event_add_title(&text, step);
    if (step->thread)
        buf_printf(&text, " in thread %s", step->thread->label);
    VEC_PUSH(&summary->events,
             (struct html_event){record->time, duration, kind == TIMELINE_EVENT_FATAL,
                                 arena_string(&summary->arena, buf_text(&text)),
                                 step->thread ? step->thread->label : NULL, 0});
    if (record->kind == RECORD_MUTED)
        summary->muted = summary->events.count;
    if (record->kind == RECORD_PAUSED)
        summary->pause = summary->events.count;
}

void html_summary_add(struct html_summary *summary, const struct walk_step *step) {
    paths_add(&summary->paths, step);
    findings_add(&summary->findings, step);
    time_report_add(&summary->time, step);
    if (step->kind == WALK_EXIT && step->selected) {
        add_call(summary, step->call);
    } else if (step->sample) {
        if (step->selected && !step->follows_call)
            cover(summary, step->sample->start,
                  step->sample->count > 1 ? 0 : step->sample->duration);
    } else if (step->kind == WALK_LINE) {
        note_command(summary, step->record);
        add_timeline_event(summary, step);
    }
}

void html_summary_finish(struct html_summary *summary, const struct run_facts *facts) {
    if (summary->pause)
        cover(summary, facts->last_time, 0);
    end_pause(summary, facts->last_time);
    bool in_order = facts->first_time && facts->first_time < summary->start;
    summary->origin = in_order ? facts->first_time : summary->start;
    VEC_FOREACH (event, &summary->events) {
        uint64_t early = summary->origin - MIN(event->time, summary->origin);
        event->time += early;
        event->duration -= MIN(early, event->duration);
    }
    paths_finish(&summary->paths);
    findings_finish(&summary->findings);
    stats_take_totals(&summary->stats, facts);
    outliers_finish(&summary->outliers, &summary->stats, SLOWEST_CALLS);
}

static void put_text(struct buf *out, const char *key, const char *text) {
    if (text)
        json_put_string(out, key, text);
}

static void put_events(struct buf *out, const struct html_summary *summary) {
    json_add_key(out, "events");
    buf_add_char(out, '[');
    VEC_FOREACH (event, &summary->events) {
        json_add_comma(out);
        buf_add_char(out, '{');
        json_put_u64(out, "t", event->time - summary->origin);
        json_put_u64(out, "d", event->duration);
        json_put_bool(out, "fatal", event->fatal);
        json_put_string(out, "text", event->text);
        put_text(out, "thread", event->thread);
        json_put_u64(out, "moreMuted", event->more_muted);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void put_paths(struct buf *out, const struct paths *paths) {
    uint64_t least = paths->root.total / FLAME_RESOLUTION + 1;
    json_add_key(out, "paths");
    buf_add_char(out, '[');
    for (const struct path *path = &paths->root; (path = path_next(path, least));) {
        json_add_comma(out);
        buf_printf(out, "[%u,%" PRId64 ",%" PRIu64 ",%" PRIu64 "]", path->depth,
                   path->function ? (int64_t)path->function->index : -1, path->total, path->calls);
    }
    buf_add_char(out, ']');
}

static void put_stats(struct buf *out, const struct function_stats *stats) {
    const struct durations *durations = &stats->durations;
    json_put_u64(out, "count", stats->count + stats->in_flight);
    json_put_u64(out, "open", stats->in_flight);
    json_put_u64(out, "failed", stats->failed);
    if (!durations->count)
        return;
    json_put_u64(out, "total", stats->total);
    json_put_u64(out, "self", stats->self);
    json_put_u64(out, "p50", durations_percentile(durations, 50));
    json_put_u64(out, "p99", durations_percentile(durations, 99));
    json_put_u64(out, "max", durations->max);
    uint64_t counts[64];
    durations_by_octave(durations, counts);
    json_add_key(out, "histogram");
    buf_add_char(out, '[');
    for (size_t octave = 0; octave < ARRAY_SIZE(counts); octave++) {
        if (counts[octave]) {
            json_add_comma(out);
            buf_printf(out, "[%zu,%" PRIu64 "]", octave, counts[octave]);
        }
    }
    buf_add_char(out, ']');
}

static void add_function(struct buf *out, const struct traced_function *function,
                         const struct stats *stats) {
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_string(out, "name", function->label);
    put_text(out, "signature", function->signature);
    if (function->source) {
        AUTO_FREE char *source = str_format("%s:%" PRIu64, function->source, function->line);
        json_put_string(out, "source", source);
    }
    json_put_bool(out, "muted", function->muted);
    json_put_bool(out, "registers", function_shows_registers(function));
    if (function->index < stats->functions.count)
        put_stats(out, &stats->functions.items[function->index]);
    buf_add_char(out, '}');
}

void html_summary_put(struct buf *out, const struct html_summary *summary,
                      const struct run_facts *facts) {
    json_put_string(out, "title", summary->command ?: facts->run ?: facts->path);
    put_text(out, "id", facts->run);
    put_text(out, "host", facts->host);
    json_put_bool(out, "recording", facts->recording);
    if (summary->has_status)
        json_put_i64(out, "status", summary->status);
    json_put_u64(out, "start", summary->start - summary->origin);
    json_put_u64(out, "end", summary->end - summary->origin);
    json_put_u64(out, "threads", facts->threads.count);
    json_put_u64(out, "calls", summary->calls);
    json_put_u64(out, "countedCalls", stats_call_count(&summary->stats, true));
    json_put_u64(out, "openCalls", summary->open);
    json_put_u64(out, "failedCalls", summary->failed);
    AUTO(buf_deinit) struct buf cost = {0};
    stats_describe_cost(&cost, &summary->stats, facts);
    json_put_string(out, "cost", buf_text(&cost));
    json_put_bool(out, "cut", facts->cut_runs);
    html_findings_put(out, &summary->findings, &summary->outliers);
    html_time_put(out, &summary->time, facts);
    put_events(out, summary);
    put_paths(out, &summary->paths);
    json_add_key(out, "functions");
    buf_add_char(out, '[');
    VEC_FOREACH (function, &facts->functions)
        add_function(out, *function, &summary->stats);
    buf_add_char(out, ']');
}
