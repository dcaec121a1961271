#include "report/timeline/chrome.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/omissions.h"
#include "query/profile/frames.h"
#include "query/profile/waiting.h"
#include "report/formats.h"
#include "report/notes.h"
#include "report/timeline/size_limit.h"
#include "report/timeline/timeline_events.h"
#include "report/timeline/tracks.h"

enum {
    // Viewers give up at about 500 MB. The rest of 200 MB is for the names of further tracks.
    SIZE_LIMIT = 195 * 1000 * 1000,
    // The most that an event takes besides its name and values; and a thread's and process's names.
    EVENT_SIZE = 112,
    NAMES_SIZE = 300,
    // Tracks that are not a thread's own are numbered from here, above any thread id.
    FIRST_EXTRA_TID = 10 * 1000 * 1000,
    // And those of the threads' waits, from here.
    FIRST_WAITS_TID = 1000 * 1000 * 1000,
    WAIT_SIZE = 350, // besides its event: its stack and its waker
    // Viewers give each tag's bars a track, so only the first are drawn.
    MAX_TAG_BARS = 2000,
};

struct chrome {
    struct output *out;
    bool merging;
    uint64_t origin; // the wall-clock time of 0 on the timeline
    struct size_limit size_limit;
    uint64_t tag_bars, arrows, wait_tracks;
    struct buf text, notes;

    // Of the run that is being written.
    const struct run_facts *facts;
    struct tracks tracks;
    struct map wait_tids;          // the tracks of waits, by thread index
    uint64_t first_pid, first_tid; // when merging
};

struct place {
    uint64_t pid, tid;
};

static void chrome_deinit(struct chrome *chrome) {
    buf_deinit(&chrome->text);
    buf_deinit(&chrome->notes);
    tracks_deinit(&chrome->tracks);
    map_deinit(&chrome->wait_tids);
}

static bool is_drawn(const struct walk_step *step) {
    if (step->sample)
        return step->selected && step->sample->activity != ACTIVITY_RUNNING;
    return step->kind == WALK_EXIT ? step->selected
                                   : timeline_event_kind(step) != TIMELINE_EVENT_NONE;
}

static uint64_t weight_of(const struct walk_step *step) {
    if (step->sample)
        return (step->sample->waker ? 4 : 1) * EVENT_SIZE + WAIT_SIZE + step->sample->tag.length;
    if (step->kind != WALK_EXIT)
        return EVENT_SIZE + step->record->line.length * (step->record->kind == RECORD_MARK ? 1 : 2);
    const struct traced_call *call = step->call;
    return EVENT_SIZE + strlen(call->function->label) + call->id_json.length +
           (call->goroutine ? sizeof ",\"goroutine\":1234567890" : 0) +
           (call->stack ? WAIT_SIZE : 0) + timeline_event_values_size(step);
}

static uint64_t pid_of(const struct chrome *chrome, const struct traced_process *process) {
    return chrome->merging ? chrome->first_pid + process->index : process->pid;
}

static struct place place_on_track(const struct chrome *chrome, struct track *track) {
    const struct traced_thread *thread = track->place ? NULL : track->group->thread;
    uint64_t pid = pid_of(chrome, track->group->process);
    track->used = true;
    if (thread && thread->tid == thread->pid)
        return (struct place){pid, pid};
    if (thread && !chrome->merging)
        return (struct place){pid, thread->tid};
    return (struct place){pid, FIRST_EXTRA_TID + chrome->first_tid + track->index};
}

// The process of that id; for a line that names none, the run's first.
static struct place place_in_process(const struct chrome *chrome, uint64_t pid) {
    const struct run_facts *facts = chrome->facts;
    if (!facts->processes.count)
        return (struct place){0};
    size_t at = pid ? facts->processes.count - 1 : 0;
    while (at && facts->processes.items[at]->pid != pid)
        at--;
    pid = pid_of(chrome, facts->processes.items[at]);
    return (struct place){pid, pid};
}

static void add_microseconds(struct buf *out, uint64_t nanoseconds) {
    buf_add_u64(out, nanoseconds / 1000);
    buf_add_char(out, '.');
    buf_add_padded(out, nanoseconds % 1000, 3);
}

// Leaves the event's object open.
static void begin_event(struct chrome *chrome, char phase, const char *category, struct slice name,
                        struct place place, uint64_t time) {
    struct buf *out = &chrome->out->buf;
    output_commit(chrome->out);
    json_add_comma(out);
    buf_add_text(out, "\n{\"ph\":\"");
    buf_add_char(out, phase);
    buf_add_text(out, "\",\"cat\":\"");
    buf_add_text(out, category);
    buf_add_text(out, "\",\"name\":");
    json_add_slice(out, name);
    buf_add_text(out, ",\"pid\":");
    buf_add_u64(out, place.pid);
    buf_add_text(out, ",\"tid\":");
    buf_add_u64(out, place.tid);
    buf_add_text(out, ",\"ts\":");
    add_microseconds(out, time > chrome->origin ? time - chrome->origin : 0);
}

static bool begins_tag(const struct traced_call *call) {
    struct slice above = call->parent ? call->parent->tag : (struct slice){0};
    return call->tag.length && !json_scan_same(above, call->tag);
}

static void write_tag_bar(struct chrome *chrome, const struct traced_call *call,
                          struct placement at) {
    struct place place = place_on_track(chrome, at.track);
    chrome->text.length = 0;
    buf_add_text(&chrome->text, "tag ");
    describe_value(&chrome->text, call->tag, 80);
    chrome->tag_bars++;
    for (int end = 0; end <= 1; end++) {
        begin_event(chrome, end ? 'e' : 'b', "tag", buf_slice(&chrome->text), place,
                    at.start + end * at.duration);
        buf_printf(&chrome->out->buf, ",\"id\":%" PRIu64 ",\"args\":{}}", chrome->tag_bars);
    }
}

static void write_call(struct chrome *chrome, const struct walk_step *step, struct placement at) {
    const struct traced_call *call = step->call;
    struct buf *out = &chrome->out->buf;
    bool open = call->outcome == OUTCOME_IN_FLIGHT;
    begin_event(chrome, 'X', "call", slice_of(call->function->label),
                place_on_track(chrome, at.track), at.start);
    buf_add_text(out, ",\"dur\":");
    add_microseconds(out, at.duration);
    buf_add_text(out, ",\"args\":{");
    timeline_event_put_identity(out, step);
    timeline_event_put_values(out, step);
    if (open || call->failed)
        json_put_bool(out, open ? "in_flight" : "failed", true);
    if (function_shows_registers(call->function))
        json_put_bool(out, "raw_registers", true);
    if (call->stack) {
        chrome->text.length = 0;
        stack_describe_place(&chrome->text, call->stack, true);
        json_put_string(out, "at", buf_text(&chrome->text));
    }
    buf_add_text(out, "}}");
    if (chrome->tag_bars < MAX_TAG_BARS && begins_tag(call))
        write_tag_bar(chrome, call, at);
}

static void write_timeline_event(struct chrome *chrome, const struct walk_step *step) {
    const struct record *record = step->record;
    struct buf *out = &chrome->out->buf;
    bool is_mark = record->kind == RECORD_MARK;
    uint64_t pid = step->thread ? 0 : record_number(record, KEY_PID);
    struct place place =
        step->thread ? place_on_track(chrome, tracks_place_line(&chrome->tracks, step).track)
                     : place_in_process(chrome, pid);
    chrome->text.length = 0;
    timeline_event_add_title(&chrome->text, step);
    begin_event(chrome, 'i', is_mark ? "mark" : "tracer", buf_slice(&chrome->text), place,
                record->time);
    json_put_string(out, "s", step->thread ? "t" : pid || chrome->merging ? "p" : "g");
    json_add_key(out, "args");
    if (is_mark) {
        buf_add_char(out, '{');
        timeline_event_put_identity(out, step);
        timeline_event_put_values(out, step);
        buf_add_char(out, '}');
    } else {
        json_scan_add_compact(out, record->line);
    }
    buf_add_char(out, '}');
}

// The name is in `chrome->text`.
static void write_name(struct chrome *chrome, const char *what, struct place place) {
    begin_event(chrome, 'M', "__metadata", slice_of(what), place, 0);
    buf_add_text(&chrome->out->buf, ",\"args\":{\"name\":");
    json_add_slice(&chrome->out->buf, buf_slice(&chrome->text));
    buf_add_text(&chrome->out->buf, "}}");
}

// A thread's waits have a track of their own, since a call that ended unseen may overlap one.
static struct place place_of_waits(struct chrome *chrome, const struct traced_thread *thread) {
    uintptr_t tid = (uintptr_t)map_get(&chrome->wait_tids, thread->index);
    if (!tid) {
        tid = FIRST_WAITS_TID + chrome->wait_tracks++;
        map_put(&chrome->wait_tids, thread->index, (void *)tid);
    }
    return (struct place){pid_of(chrome, thread->process), tid};
}

// Each end of an arrow must lie within a slice, so the waker gets one of no length.
static void write_wake_up(struct chrome *chrome, const struct walk_step *step) {
    const struct sample *wait = step->sample;
    struct buf *out = &chrome->out->buf;
    uint64_t time = wait->start + wait->duration - 2;
    struct place waker = place_of_waits(chrome, wait->waker);
    begin_event(chrome, 'X', "wake", slice_of("wake"), waker, time);
    buf_add_text(out, ",\"dur\":0,\"args\":{");
    json_put_string(out, "thread", step->thread->label);
    buf_add_text(out, "}}");
    begin_event(chrome, 's', "wake", slice_of("wake"), waker, time);
    buf_printf(out, ",\"id\":%" PRIu64 "}", ++chrome->arrows);
    begin_event(chrome, 'f', "wake", slice_of("wake"), place_of_waits(chrome, step->thread), time);
    buf_printf(out, ",\"id\":%" PRIu64 ",\"bp\":\"e\"}", chrome->arrows);
}

static void put_wait(struct chrome *chrome, const struct walk_step *step) {
    const struct sample *wait = step->sample;
    struct buf *out = &chrome->out->buf;
    json_put_string(out, "state", activity_name(wait->activity));
    chrome->text.length = 0;
    if (wait->activity != ACTIVITY_QUEUED)
        stack_describe_place(&chrome->text, wait->stack, true);
    if (chrome->text.length)
        json_put_string(out, "at", buf_text(&chrome->text));
    if (wait->waker)
        json_put_string(out, "waker", wait->waker->label);
    if (step->record->has_parent)
        json_put_u64(out, "call", step->record->parent);
    if (wait->tag.length) {
        json_add_key(out, "tag");
        json_scan_add_compact(out, wait->tag);
    }
    if (wait->open)
        json_put_bool(out, "open", true);
    if (wait->count > 1) {
        json_put_u64(out, "waits", wait->count);
        json_add_key(out, "seconds");
        json_add_seconds(out, wait->duration);
    }
}

// A sum of short waits is not one stretch of time, so it is an instant event.
static void write_wait(struct chrome *chrome, const struct walk_step *step) {
    const struct sample *wait = step->sample;
    struct buf *out = &chrome->out->buf;
    bool is_sum = wait->count > 1;
    chrome->text.length = 0;
    buf_add_text(&chrome->text, is_sum ? "short waits " : "waiting ");
    wait_describe_kind(&chrome->text, wait->activity, wait->syscall, wait->stack);
    begin_event(chrome, is_sum ? 'i' : 'X', "wait", buf_slice(&chrome->text),
                place_of_waits(chrome, step->thread), wait->start);
    buf_add_text(out, is_sum ? ",\"s\":\"t\"" : ",\"dur\":");
    // The wait for a CPU begins just as a sleep ends, and viewers' sums could make them overlap.
    if (!is_sum)
        add_microseconds(out, wait->duration - (wait->duration > 0));
    buf_add_text(out, ",\"args\":{");
    put_wait(chrome, step);
    buf_add_text(out, "}}");
    bool ends_in_view = wait->start + wait->duration == step->record->time + step->record->duration;
    if (!is_sum && wait->duration > 2 && ends_in_view && wait->waker &&
        wait->waker->index != SIZE_MAX)
        write_wake_up(chrome, step);
}

static void add_node_name(struct buf *out, const struct run_facts *facts) {
    buf_printf(out, "node%" PRIu64 "%s%s: ", facts->node, facts->host ? " " : "",
               facts->host ?: "");
}

static void write_names(struct chrome *chrome) {
    struct buf *text = &chrome->text;
    VEC_FOREACH (process, &chrome->facts->processes) {
        text->length = 0;
        if (chrome->merging)
            add_node_name(text, chrome->facts);
        buf_add_text(text, (*process)->name ?: "process");
        if (chrome->merging)
            buf_printf(text, " [%" PRIu64 "]", (*process)->pid);
        uint64_t pid = pid_of(chrome, *process);
        write_name(chrome, "process_name", (struct place){pid, pid});
    }
    VEC_FOREACH (track, &chrome->tracks.all) {
        if (!(*track)->used)
            continue;
        const struct traced_thread *thread = (*track)->group->thread;
        text->length = 0;
        track_add_name(text, *track);
        if (thread && (chrome->merging || (*track)->place))
            buf_printf(text, " [%" PRIu64 "]", thread->tid);
        write_name(chrome, "thread_name", place_on_track(chrome, *track));
    }
    VEC_FOREACH (each, &chrome->facts->threads) {
        const struct traced_thread *thread = *each;
        if (!map_get(&chrome->wait_tids, thread->index))
            continue;
        text->length = 0;
        buf_printf(text, "%s [%" PRIu64 "] waits", thread->name ?: thread->process->name ?: "thread",
                   thread->tid);
        write_name(chrome, "thread_name", place_of_waits(chrome, thread));
    }
}

static void note_omissions(struct chrome *chrome) {
    chrome->text.length = 0;
    if (chrome->merging)
        add_node_name(&chrome->text, chrome->facts);
    omissions_describe(&chrome->notes, chrome->facts, buf_text(&chrome->text));
}

static struct error *write_run(struct chrome *chrome, struct walk *walk) {
    chrome->first_tid += chrome->tracks.all.count;
    chrome->first_pid += chrome->facts ? chrome->facts->processes.count : 1;
    tracks_deinit(&chrome->tracks);
    chrome->tracks = (struct tracks){0};
    map_deinit(&chrome->wait_tids);
    chrome->facts = walk_facts(walk);
    for (const struct walk_step *step; !chrome->out->error && (step = walk_next(walk));) {
        if (step->kind == WALK_ENTRY) {
            tracks_enter(&chrome->tracks, step->call);
            continue;
        }
        bool drawn =
            is_drawn(step) && size_limit_admits(&chrome->size_limit, step, weight_of(step));
        if (step->kind == WALK_EXIT) {
            struct placement at = tracks_exit(&chrome->tracks, step->call);
            if (drawn)
                write_call(chrome, step, at);
        } else if (drawn) {
            (step->sample ? write_wait : write_timeline_event)(chrome, step);
        }
    }
    TRY(walk_take_error(walk));
    write_names(chrome);
    note_omissions(chrome);
    return NULL;
}

// Few viewers show `otherData`, so each note is also an event at the start of the timeline.
static void write_ending(struct chrome *chrome) {
    struct buf *out = &chrome->out->buf;
    size_t omissions = chrome->notes.length;
    size_limit_describe(&chrome->notes, &chrome->size_limit);
    struct slice notes = buf_slice(&chrome->notes);
    if (notes.length > omissions)
        notes_announce(chrome->out,
                       (struct slice){notes.data + omissions, notes.length - omissions});
    struct place place = chrome->merging ? (struct place){1, 1} : place_in_process(chrome, 0);
    for (struct slice rest = notes, note; notes_next(&rest, &note);) {
        begin_event(chrome, 'i', "tracer", note, place, 0);
        buf_add_text(out, ",\"s\":\"g\",\"args\":{}}");
    }
    buf_add_text(out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{");
    json_put_time(out, "origin", chrome->origin);
    json_put_u64(out, "calls_left_out", chrome->size_limit.calls_left_out);
    json_add_key(out, "notes");
    notes_add_json(out, notes);
    buf_add_text(out, "}}\n");
}

static struct error *measure_run(struct chrome *chrome, struct walk *walk, uint64_t *overhead) {
    const struct run_facts *facts = walk_facts(walk);
    TRY(walk_allow_rewind(walk));
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (step->kind == WALK_ENTRY && step->call->start < chrome->origin)
            chrome->origin = step->call->start;
        if (is_drawn(step))
            size_limit_weigh(&chrome->size_limit, step, weight_of(step));
    }
    TRY(walk_take_error(walk));
    if (facts->first_time && facts->first_time < chrome->origin)
        chrome->origin = facts->first_time;
    *overhead += facts->threads.count * NAMES_SIZE;
    return walk_rewind(walk);
}

static struct error *write_runs(struct walk *const *walks, size_t count, bool merging,
                                struct output *out) {
    AUTO(chrome_deinit) struct chrome chrome = {out, merging, .origin = UINT64_MAX};
    chrome.size_limit.max_weight = walk_has_window(walks[0]) ? UINT64_MAX : SIZE_LIMIT;
    uint64_t overhead = 0;
    for (size_t i = 0; i < count; i++)
        TRY(measure_run(&chrome, walks[i], &overhead));
    size_limit_settle(&chrome.size_limit, overhead);
    if (chrome.origin == UINT64_MAX)
        chrome.origin = 0;
    buf_add_text(&out->buf, "{\"traceEvents\":[");
    for (size_t i = 0; i < count; i++)
        TRY(write_run(&chrome, walks[i]));
    write_ending(&chrome);
    return NULL;
}

struct error *report_chrome(struct walk *walk, struct output *out) {
    return write_runs(&walk, 1, false, out);
}

struct error *chrome_merge(struct walk *const *walks, size_t count, struct output *out) {
    return write_runs(walks, count, true, out);
}
