#include "record/drain.h"

#include "base/clock.h"
#include "query/describe.h"
#include "record/threads/waits.h"

enum {
    MUTED_SHOWN = 5,
    // The follower has told of a fork long before this.
    LONGEST_WAIT_FOR_FORK = SECOND,
};

struct drain {
    struct drain_parts parts;
    struct pairing *pairing;
    struct writer *writer;
    struct function_names *names;
    struct waits *waits;
    struct affinity affinity;
    struct loss_counts losses_seen;
    bool paused;
    const uint64_t *next_capture;
    VEC(struct update *) updates; // those that wait behind a stack
};

struct drain *drain_create(const struct drain_parts *parts) {
    struct drain *drain = NEW(struct drain);
    drain->parts = *parts;
    drain->pairing = pipeline_pairing(parts->pipeline);
    drain->writer = pipeline_writer(parts->pipeline);
    drain->names = pipeline_names(parts->pipeline);
    drain->waits = waits_create(parts->probes, parts->captures, parts->pipeline);
    crashes_listen(processes_crashes(parts->processes), parts->captures);
    drain->paused = true;
    drain->next_capture = captures_next_time(parts->captures);
    return drain;
}

void drain_destroy(struct drain *drain) {
    if (!drain)
        return;
    waits_destroy(drain->waits);
    vec_deinit(&drain->updates);
    free(drain);
}

struct affinity *drain_affinity(struct drain *drain) {
    return &drain->affinity;
}

uint64_t drain_lost(const struct drain *drain) {
    return drain->losses_seen.calls;
}

bool drain_is_paused(const struct drain *drain) {
    return drain->paused;
}

// ---- The rings ----

static void take_call_event(struct drain *drain, const struct call_event *event, size_t size) {
    const struct site *site = probes_site(drain->parts.probes, event->site);
    affinity_count_event(&drain->affinity, event->cpu);
    // A probe that had begun before a pause or a muting can end after it.
    bool is_late =
        drain->paused || (site->function && function_names_is_muted(drain->names, site->function));
    if (!is_late || event->flags & EVENT_LOSS)
        pairing_add_event(drain->pairing, event, size, site);
    writer_commit(drain->writer);
}

// Stops at the first event that is later than `until`. All that ended before then lie ahead of it.
static void take_calls(struct drain *drain, uint64_t until) {
    struct ring *ring = probes_call_ring(drain->parts.probes);
    ring_begin(ring);
    for (struct slice record; ring_peek(ring, &record); ring_advance(ring, record)) {
        const struct call_event *event = (const struct call_event *)record.data;
        if (event->time > until)
            break;
        if (event->time >= *drain->next_capture)
            captures_take(drain->parts.captures, event->time);
        take_call_event(drain, event, record.length);
    }
    ring_end(ring);
    captures_take(drain->parts.captures, until);
}

static void take_events(struct drain *drain, uint64_t until) {
    struct ring *ring = probes_control_ring(drain->parts.probes);
    ring_begin(ring);
    for (struct slice record; ring_peek(ring, &record); ring_advance(ring, record)) {
        const struct control_event *event = (const struct control_event *)record.data;
        if (event->time > until)
            break;
        take_calls(drain, event->time);
        processes_apply_control(drain->parts.processes, event);
        writer_commit(drain->writer);
    }
    ring_end(ring);
    take_calls(drain, until);
}

// ---- The follower's updates ----

struct call_choice {
    const struct update *update;
    struct map functions; // by id
};

static bool is_chosen(const struct call *call, const void *argument) {
    const struct call_choice *choice = argument;
    uint32_t pid = choice->update->event.pid;
    return (!pid || call->pid == pid) && call->time <= choice->update->early &&
           map_get(&choice->functions, call->function->id);
}

static void end_calls(struct drain *drain, const struct update *update, const char *why) {
    struct call_choice choice = {.update = update};
    VEC_FOREACH (function, &update->functions)
        map_put(&choice.functions, function->plan->id, function);
    pairing_abandon(drain->pairing, is_chosen, &choice, why, update->event.time);
    map_deinit(&choice.functions);
}

static void mute(struct drain *drain, const struct update *update) {
    struct pipeline *pipeline = drain->parts.pipeline;
    end_calls(drain, update, "muted");
    VEC_FOREACH (updated, &update->functions) {
        struct named_function *function = function_names_find(drain->names, updated->plan);
        function->muted = true;
        uint64_t earlier = pipeline_counts(pipeline)->muted;
        pipeline_emit(pipeline,
                      (struct event){RECORD_MUTED, update->event.time, .function = &function->name,
                                     .muted = {function->calls, updated->rate}},
                      NULL);
        notice(drain->parts.notices, earlier < MUTED_SHOWN ? NOTICE_INFO : NOTICE_DETAIL,
               "muted %s: %s calls a second cost more than --max-overhead allows",
               updated->plan->name, format_count(updated->rate).text);
    }
}

static void answer_open_calls(struct drain *drain, uint64_t early) {
    struct map functions = {0};
    for (const struct call *call = NULL; (call = pairing_next_open(drain->pairing, call));)
        if (call->time <= early)
            map_put(&functions, call->function->id, (void *)call->function);
    follower_answer_open_calls(drain->parts.follower, &functions);
}

static bool is_in_unused_file(const struct call *call, const void *argument) {
    const struct update *update = argument;
    return call->time <= update->early &&
           map_get(&update->files, (uintptr_t)call->function->object);
}

static void apply_update(struct drain *drain, const struct update *update) {
    const struct event *event = &update->event;
    switch (update->kind) {
    case UPDATE_EVENT:
        if (event->kind == RECORD_PROC && event->proc.change == PROCESS_ATTACHED) {
            captures_adopt(drain->parts.captures, (pid_t)event->pid);
            waits_adopt(drain->waits, (pid_t)event->pid);
        }
        if (event->kind == RECORD_PROC)
            processes_apply_update(drain->parts.processes, update);
        else
            pipeline_emit(drain->parts.pipeline, *event, NULL);
        break;
    case UPDATE_FACTS:
        pipeline_set_process(drain->parts.pipeline, event->pid, update->facts, event->time);
        break;
    case UPDATE_MUTED:
        mute(drain, update);
        break;
    case UPDATE_UNWATCHED:
        end_calls(drain, update, "unprobed");
        break;
    case UPDATE_UNUSED:
        // Such a call is still open only if the end of its process was lost.
        pairing_abandon(drain->pairing, is_in_unused_file, update, "lost", event->time);
        follower_confirm_unused(drain->parts.follower, update);
        break;
    case UPDATE_OPEN_CALLS:
        answer_open_calls(drain, update->early);
        break;
    }
    writer_commit(drain->writer);
}

// An event that depends on an update comes after that was sent. So every update that the events up
// to `until` need is there to take. A later one waits, or it would bring calls without their
// stacks.
static void take_all(struct drain *drain, uint64_t until) {
    for (struct update *update; (update = follower_next_update(drain->parts.follower));)
        VEC_PUSH(&drain->updates, update);
    size_t kept = 0;
    VEC_FOREACH (update, &drain->updates) {
        if (kept || (*update)->event.time > until) {
            drain->updates.items[kept++] = *update;
            continue;
        }
        take_events(drain, (*update)->event.time);
        apply_update(drain, *update);
        update_destroy(*update);
    }
    drain->updates.count = kept;
    take_events(drain, until);
    processes_flush(drain->parts.processes, until - LONGEST_WAIT_FOR_FORK);
}

// ---- Losses ----

// With no thread named.
static void add_loss(struct drain *drain, uint64_t count, uint64_t time) {
    pipeline_emit(drain->parts.pipeline, (struct event){RECORD_LOST, time, .count = count}, NULL);
}

// Events are held back only while that can't cost any.
static bool has_room_to_wait(struct probes *probes) {
    const struct ring *calls = probes_call_ring(probes), *controls = probes_control_ring(probes);
    return ring_fill(calls) < calls->size / 4 && ring_fill(controls) < controls->size / 4;
}

static uint64_t drain_rings(struct drain *drain, bool patient) {
    struct probes *probes = drain->parts.probes;
    // A thread that lost its last events may never send another to tell of it. What the kernel has
    // noted is read first and applied last, so that it takes its place after the events before it.
    struct loss_counts counts = probes_loss_counts(probes), seen = drain->losses_seen;
    AUTO(vec_deinit) loss_list losses = {0};
    if (counts.calls != seen.calls)
        probes_unreported_losses(probes, &losses);
    uint64_t now = clock_monotonic();
    captures_read(drain->parts.captures, now);
    patient &= counts.calls == seen.calls && has_room_to_wait(probes);
    uint64_t until = patient ? captures_ready_until(drain->parts.captures, now) : now;
    take_all(drain, until);

    drain->losses_seen = counts;
    // The exit of a thread may have been among those events, and has told of all its losses.
    VEC_FOREACH (entry, &losses)
        if (processes_has(drain->parts.processes, (pid_t)entry->loss.pid) &&
            probes_find_loss(probes, entry->tid, &(struct loss){0}))
            pairing_add_loss(drain->pairing, entry->tid, &entry->loss);
    if (counts.unplaced != seen.unplaced) {
        add_loss(drain, counts.unplaced - seen.unplaced, now);
        pairing_abandon(drain->pairing, NULL, NULL, "lost", now);
    }
    waits_update(drain->waits);
    return until;
}

void drain_now(struct drain *drain) {
    drain_rings(drain, false);
}

uint64_t drain_patiently(struct drain *drain) {
    return drain_rings(drain, true);
}

// For when the recording is off, so that no ring can fill meanwhile.
static void drain_with_stacks(struct drain *drain) {
    captures_read(drain->parts.captures, clock_monotonic());
    captures_wait(drain->parts.captures);
    drain_now(drain);
    captures_wait(drain->parts.captures);
    captures_take(drain->parts.captures, UINT64_MAX);
}

// ---- Changes of course ----

static void say(struct drain *drain, enum record_kind kind, uint64_t time) {
    pipeline_emit(drain->parts.pipeline, (struct event){.kind = kind, .time = time}, NULL);
}

static void place_probes(struct drain *drain) {
    follower_resume(drain->parts.follower);
    captures_set_running(drain->parts.captures, true);
    drain_now(drain);
    drain->paused = false;
    waits_resume(drain->waits);
}

void drain_start(struct drain *drain, bool paused) {
    if (paused) {
        drain_now(drain);
        say(drain, RECORD_PAUSED, clock_monotonic());
        return;
    }
    place_probes(drain);
    probes_set_recording(drain->parts.probes, true);
}

void drain_resume(struct drain *drain) {
    if (!drain->paused)
        return;
    place_probes(drain);
    say(drain, RECORD_RESUMED, clock_monotonic());
    probes_set_recording(drain->parts.probes, true);
}

void drain_pause(struct drain *drain) {
    if (drain->paused)
        return;
    probes_set_recording(drain->parts.probes, false);
    waits_suspend(drain->waits);
    captures_set_running(drain->parts.captures, false);
    drain_with_stacks(drain);
    drain->paused = true;
    uint64_t now = clock_monotonic();
    pairing_abandon(drain->pairing, NULL, NULL, "paused", now);
    say(drain, RECORD_PAUSED, now);
    follower_pause(drain->parts.follower);
}

uint64_t drain_stop(struct drain *drain) {
    probes_set_recording(drain->parts.probes, false);
    waits_suspend(drain->waits);
    uint64_t stopped = clock_monotonic();
    captures_set_running(drain->parts.captures, false);
    follower_stop(drain->parts.follower);
    drain_with_stacks(drain);
    processes_flush(drain->parts.processes, UINT64_MAX);
    waits_finish(drain->waits);
    uint64_t written = pipeline_counts(drain->parts.pipeline)->lost;
    if (drain->losses_seen.calls > written)
        add_loss(drain, drain->losses_seen.calls - written, stopped);
    return stopped;
}
