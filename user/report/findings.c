#include "report/findings.h"

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/invocation.h"
#include "query/profile/frames.h"

enum {
    NAME_WIDTH = 60,
    LOCK_DEPTH = 10, // a lock that is taken further out is held by now
};

// A thread that is made to show its stack runs in the kernel for a moment.
#define SIGHTING_TIME (100 * MILLISECOND)

void findings_deinit(struct findings *findings) {
    VEC_FOREACH (open, &findings->open)
        vec_deinit(&open->calls);
    VEC_FOREACH (group, &findings->stacks)
        vec_deinit(&(*group)->threads);
    VEC_FOREACH (deadlock, &findings->deadlocks)
        vec_deinit(&deadlock->threads);
    vec_deinit(&findings->deadlocks);
    vec_deinit(&findings->crashes);
    vec_deinit(&findings->sightings);
    vec_deinit(&findings->open);
    vec_deinit(&findings->stacks);
    vec_deinit(&findings->ended_hangs);
    lanes_deinit(&findings->lanes);
    map_deinit(&findings->signals);
    map_deinit(&findings->hangs);
    map_deinit(&findings->latest_stacks);
    map_deinit(&findings->latest_sightings);
    map_deinit(&findings->frame_calls);
    text_map_deinit(&findings->places_by_text);
    arena_deinit(&findings->arena);
}

static void add_frame_source(struct buf *out, struct slice frame, bool whole) {
    AUTO(buf_deinit) struct buf path = {0};
    json_scan_add_text(&path, json_scan_member(frame, KEY_SRC));
    if (!path.length && whole)
        json_scan_add_text(&path, json_scan_member(frame, KEY_FILE));
    if (!path.length)
        return;
    uint64_t line = 0;
    json_scan_u64(json_scan_member(frame, KEY_LINE), &line);
    buf_add_text(out, " (");
    describe_source(out, buf_text(&path), line);
    if (whole && json_scan_is_true(json_scan_member(frame, KEY_INLINED)))
        buf_add_text(out, ", inlined");
    buf_add_char(out, ')');
}

void place_describe_frame(struct buf *out, struct slice frame, bool whole) {
    AUTO(buf_deinit) struct buf name = {0};
    struct slice function = json_scan_member(frame, KEY_FN);
    json_scan_add_text(&name, function.length ? function : json_scan_member(frame, KEY_PC));
    describe_function_name(out, buf_text(&name), whole ? SIZE_MAX : NAME_WIDTH);
    add_frame_source(out, frame, whole);
}

void place_describe_frame_call(struct buf *out, const struct place *place, struct slice frame,
                               size_t number) {
    const struct frame_call *call = place->calls ? place->calls[number] : NULL;
    if (!call || !call->text) {
        place_describe_frame(out, frame, true);
        return;
    }
    buf_add_text(out, call->text);
    add_frame_source(out, frame, true);
    buf_add_text(out, "  [call ");
    describe_text(out, json_scan_member(frame, KEY_CALL), NAME_WIDTH);
    buf_add_char(out, ']');
}

bool place_describe(struct buf *out, const struct place *place, size_t most_frames) {
    size_t start = out->length, shown = 0;
    if (place->running) {
        buf_add_text(out, "running");
    } else if (place->syscall.length) {
        buf_add_text(out, "blocked in ");
        describe_text(out, place->syscall, NAME_WIDTH);
    }
    for (struct json_scan_items frame = json_scan_items(place->frames);
         most_frames && json_scan_next(&frame); shown++) {
        buf_add_text(out, shown ? " < " : out->length > start ? ": " : "at ");
        if (shown == most_frames) {
            buf_add_text(out, "…");
            return true;
        }
        place_describe_frame(out, frame.value, most_frames == SIZE_MAX);
        // What calls `main` is the same in every program.
        if (most_frames != SIZE_MAX &&
            json_scan_equals(json_scan_member(frame.value, KEY_FN), "main"))
            break;
    }
    return false;
}

bool place_describe_mutex(struct buf *out, const struct place *place) {
    if (!place->mutex.length && !place->holder)
        return false;
    buf_add_text(out, place->mutex.length ? "waits for mutex " : "waits for a mutex");
    describe_text(out, place->mutex_name.length ? place->mutex_name : place->mutex, NAME_WIDTH);
    if (place->holder) {
        buf_add_text(out, ", held by ");
        describe_thread(out, place->holder);
    }
    if (place->holder_exited)
        buf_add_text(out, place->holder ? ", which has exited" : ", whose holder has exited");
    return true;
}

static struct slice keep_member(struct arena *arena, const struct record *record, const char *key) {
    struct slice value = json_scan_member(record->line, key);
    return value.length ? (struct slice){arena_copy(arena, value.data, value.length), value.length}
                        : value;
}

// A call's text is filled in at its exit, which every call has.
static struct frame_call **find_frame_calls(struct findings *findings, struct slice frames) {
    AUTO(vec_deinit) VEC(struct frame_call *) calls = {0};
    bool any = false;
    for (struct json_scan_items frame = json_scan_items(frames); json_scan_next(&frame);) {
        struct frame_call *call = NULL;
        uint64_t id;
        if (json_scan_u64(json_scan_member(frame.value, KEY_CALL), &id)) {
            call = map_get(&findings->frame_calls, id)
                       ?: ARENA_NEW(&findings->arena, struct frame_call);
            map_put(&findings->frame_calls, id, call);
            any = true;
        }
        VEC_PUSH(&calls, call);
    }
    return any ? ARENA_ITEMS(&findings->arena, &calls) : NULL;
}

static struct place *keep_place(struct findings *findings, const struct walk_step *step) {
    struct arena *arena = &findings->arena;
    const struct record *record = step->record;
    struct place *place = ARENA_NEW(arena, struct place);
    *place = (struct place){
        .syscall = keep_member(arena, record, KEY_SYSCALL),
        .frames = keep_member(arena, record, KEY_FRAMES),
        .cut = keep_member(arena, record, KEY_CUT),
        .running = json_scan_is_true(json_scan_member(record->line, KEY_RUNNING)),
        .mutex = keep_member(arena, record, KEY_MUTEX),
        .mutex_name = keep_member(arena, record, KEY_MUTEX_NAME),
        .holder = step->holder,
        .holder_exited = json_scan_is_true(json_scan_member(record->line, KEY_HOLDER_EXITED)),
    };
    if (record->kind != RECORD_STACK)
        place->calls = find_frame_calls(findings, place->frames);
    return place;
}

static bool waits_for_lock(const struct place *place) {
    AUTO(buf_deinit) struct buf name = {0};
    struct json_scan_items frame = json_scan_items(place->frames);
    for (int depth = 0; !place->running && depth < LOCK_DEPTH && json_scan_next(&frame); depth++) {
        name.length = 0;
        json_scan_add_text(&name, json_scan_member(frame.value, KEY_FN));
        if (name_takes_lock(buf_text(&name)))
            return true;
    }
    return place->mutex.length || json_scan_equals(place->syscall, "flock");
}

// Threads whose places read the same share one, whatever their addresses.
static struct stack_group *group_of(struct findings *findings, const struct walk_step *step) {
    const struct record *record = step->record;
    AUTO(buf_deinit) struct buf text = {0};
    struct place place = {
        .syscall = json_scan_member(record->line, KEY_SYSCALL),
        .frames = json_scan_member(record->line, KEY_FRAMES),
        .running = json_scan_is_true(json_scan_member(record->line, KEY_RUNNING)),
        .mutex = json_scan_member(record->line, KEY_MUTEX),
        .holder = step->holder,
    };
    place_describe(&text, &place, SIZE_MAX);
    place_describe_mutex(&text, &place);
    struct stack_group *group =
        text_map_get(&findings->places_by_text, buf_text(&text), text.length);
    if (!group) {
        group = ARENA_NEW(&findings->arena, struct stack_group);
        group->place = keep_place(findings, step);
        group->index = findings->places_by_text.by_hash.count;
        group->waits_for_lock = waits_for_lock(&place);
        text_map_put(&findings->places_by_text, text.data, text.length, group);
    }
    return group;
}

static void add_sighting(struct findings *findings, const struct walk_step *step,
                         const struct place *place) {
    struct sighting *sighting = map_get(&findings->latest_sightings, step->thread->index);
    if (!sighting) {
        sighting = ARENA_NEW(&findings->arena, struct sighting);
        map_put(&findings->latest_sightings, step->thread->index, sighting);
        VEC_PUSH(&findings->sightings, sighting);
    }
    findings->has_lost_mutex |= place->holder_exited;
    *sighting = (struct sighting){
        step->thread, place, step->record->time, .selected = step->selected,
        .confirmed = json_scan_is_true(json_scan_member(step->record->line, KEY_DEADLOCK))};
}

static void see_thread_run(struct findings *findings, const struct traced_thread *thread,
                           uint64_t time) {
    struct sighting *sighting = map_get(&findings->latest_sightings, thread->index);
    if (sighting && time > sighting->time)
        sighting->outdated = true;
}

static void add_stack(struct findings *findings, const struct walk_step *step) {
    struct stack_group *group = group_of(findings, step);
    add_sighting(findings, step, group->place);
    if (!step->selected)
        return;
    map_put(&findings->latest_stacks, step->thread->index, group);
    findings->stacks_after_hang |= findings->has_hangs;
}

static void add_hang(struct findings *findings, const struct walk_step *step) {
    struct place *place = keep_place(findings, step);
    findings->has_hangs = true;
    if (step->call)
        map_put(&findings->hangs, step->call->serial, place);
    if (step->thread && (place->frames.length || place->holder))
        add_sighting(findings, step, place);
}

// NULL if the line has no such member.
static char *keep_text(struct findings *findings, const struct record *record, const char *key) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_text(&text, json_scan_member(record->line, key), NAME_WIDTH);
    return text.length ? arena_string(&findings->arena, buf_text(&text)) : NULL;
}

static void add_signal(struct findings *findings, const struct walk_step *step) {
    const struct record *record = step->record;
    char *name = keep_text(findings, record, KEY_SIG) ?: "a signal";
    map_put(&findings->signals, step->thread->index, name);
    struct json_scan_items frames = json_scan_items(json_scan_member(record->line, KEY_FRAMES));
    if (step->selected && json_scan_next(&frames) && findings->crash_count++ < findings->most_calls)
        VEC_PUSH(&findings->crashes,
                 (struct crash){step->thread, name, keep_text(findings, record, KEY_ADDR),
                                keep_place(findings, step)});
}

static void add_line(struct findings *findings, const struct walk_step *step) {
    const struct record *record = step->record;
    if (record->kind == RECORD_HANG)
        add_hang(findings, step);
    else if (record->kind == RECORD_STACK && step->thread && !record->goroutine)
        add_stack(findings, step);
    else if (record->kind == RECORD_SAMPLE && record->time > SIGHTING_TIME)
        see_thread_run(findings, step->thread, record->time - SIGHTING_TIME);
    else if (step->thread && record_is_event(record, EV_SIGNAL))
        add_signal(findings, step);
}

static void fill_frame_call(struct findings *findings, const struct traced_call *call) {
    struct frame_call *found = map_remove(&findings->frame_calls, call->id);
    if (!found)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    describe_call(&text, call, findings->width);
    if (function_shows_registers(call->function))
        buf_add_text(&text, RAW_REGISTERS_NOTE);
    *found = (struct frame_call){call->serial, arena_string(&findings->arena, buf_text(&text))};
}

static struct found_call keep_call(struct findings *findings, const struct traced_call *call,
                                   const struct place *hang) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_call(&text, call, findings->width);
    if (function_shows_registers(call->function))
        buf_add_text(&text, RAW_REGISTERS_NOTE);
    describe_reference(&text, call);
    describe_future(&text, call);
    return (struct found_call){call->serial, call->duration, call->function,
                               arena_string(&findings->arena, buf_text(&text)), hang};
}

// They come innermost first.
static void add_open_call(struct findings *findings, const struct traced_call *call,
                          const struct place *hang) {
    const struct lane *lane = lanes_get_for_call(&findings->lanes, call);
    if (lane->index == findings->open.count)
        VEC_PUSH(&findings->open, (struct open_lane){.lane = lane});
    struct open_lane *open = &findings->open.items[lane->index];
    if (!open->signal && (!call->future.number || call->future.running))
        open->signal = map_get(&findings->signals, call->thread->index);
    open->hung |= hang != NULL;
    if (open->count++ < findings->most_calls)
        VEC_PUSH(&open->calls, keep_call(findings, call, hang));
    findings->open_calls++;
}

void findings_add(struct findings *findings, const struct walk_step *step) {
    if (step->kind == WALK_LINE)
        add_line(findings, step);
    if (step->kind != WALK_EXIT)
        return;
    if (findings->frame_calls.count)
        fill_frame_call(findings, step->call);
    if (findings->sightings.count && step->call->has_duration)
        see_thread_run(findings, step->thread, step->call->start + step->call->duration);
    const struct place *hang =
        findings->hangs.count ? map_remove(&findings->hangs, step->call->serial) : NULL;
    if (step->selected && step->call->outcome == OUTCOME_IN_FLIGHT)
        add_open_call(findings, step->call, hang);
    else if (step->selected && hang && findings->ended_hang_count++ < findings->most_calls)
        VEC_PUSH(&findings->ended_hangs, keep_call(findings, step->call, hang));
}

const struct place *open_lane_place(const struct open_lane *open) {
    const struct place *place = open->calls.items[0].hang;
    return place && (place->running || place->syscall.length || place->frames.length) ? place
                                                                                      : NULL;
}

static int compare_lanes(const void *left, const void *right) {
    const struct open_lane *a = left, *b = right;
    return COMPARE(!a->signal, !b->signal)
               ?: COMPARE(!open_lane_place(a), !open_lane_place(b))
               ?: COMPARE(!a->hung, !b->hung)
               ?: COMPARE(b->calls.items[0].duration, a->calls.items[0].duration)
               ?: COMPARE(b->lane->index, a->lane->index);
}

static int compare_stacks(const void *left, const void *right) {
    const struct stack_group *a = *(struct stack_group *const *)left;
    const struct stack_group *b = *(struct stack_group *const *)right;
    return COMPARE(b->waits_for_lock, a->waits_for_lock)
               ?: COMPARE(b->place->running, a->place->running) ?: COMPARE(a->index, b->index);
}

static void group_stacks(struct findings *findings) {
    VEC_FOREACH (sighting, &findings->sightings) {
        const struct traced_thread *thread = (*sighting)->thread;
        struct stack_group *group =
            (*sighting)->deadlocked ? NULL : map_get(&findings->latest_stacks, thread->index);
        if (group && !group->threads.count)
            VEC_PUSH(&findings->stacks, group);
        if (group)
            VEC_PUSH(&group->threads, thread);
    }
}

// That of the thread that holds the mutex which this one waits for, or NULL.
static struct sighting *holder_of(const struct findings *findings, const struct sighting *waiter) {
    const struct traced_thread *holder = waiter->place->holder;
    if (!holder || waiter->place->holder_exited || (waiter->outdated && !waiter->confirmed))
        return NULL;
    return map_get(&findings->latest_sightings, holder->index);
}

static void add_deadlock(struct findings *findings, struct sighting *first) {
    struct deadlock deadlock = {0};
    bool selected = false;
    struct sighting *member = first;
    do {
        member->deadlocked = true;
        VEC_PUSH(&deadlock.threads, member);
        selected |= member->selected;
        member = holder_of(findings, member);
    } while (member != first);
    if (selected)
        VEC_PUSH(&findings->deadlocks, deadlock);
    else
        vec_deinit(&deadlock.threads);
}

// A thread waits for one mutex at most, so a search that meets its own track has found a cycle.
static void find_deadlocks(struct findings *findings) {
    for (size_t visit = 1; visit <= findings->sightings.count; visit++) {
        struct sighting *at = findings->sightings.items[visit - 1];
        while (!at->visit) {
            at->visit = visit;
            if (!(at = holder_of(findings, at)))
                break;
            if (at->visit == visit)
                add_deadlock(findings, at);
        }
    }
}

void findings_finish(struct findings *findings) {
    find_deadlocks(findings);
    group_stacks(findings);
    VEC_SORT(&findings->open, compare_lanes);
    VEC_SORT(&findings->stacks, compare_stacks);
}

const char *findings_stacks_title(const struct findings *findings) {
    return findings->stacks_after_hang ? "Where threads were last seen"
                                       : "Where threads were at attach";
}

bool findings_are_urgent(const struct findings *findings) {
    return findings->signals.count || findings->deadlocks.count || findings->has_lost_mutex ||
           (findings->open.count && findings->open.items[0].hung);
}
