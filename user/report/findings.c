#include "report/findings.h"

#include "base/order.h"
#include "base/text.h"
#include "query/describe.h"
#include "query/invocation.h"

enum {
    NAME_WIDTH = 60
};

void findings_deinit(struct findings *findings) {
    VEC_FOREACH (open, &findings->open)
        vec_deinit(&open->calls);
    VEC_FOREACH (group, &findings->stacks)
        vec_deinit(&(*group)->threads);
    vec_deinit(&findings->open);
    vec_deinit(&findings->stacks);
    vec_deinit(&findings->ended_hangs);
    lanes_deinit(&findings->lanes);
    map_deinit(&findings->signals);
    map_deinit(&findings->hangs);
    text_map_deinit(&findings->stacks_by_text);
    arena_deinit(&findings->arena);
}

void place_describe_frame(struct buf *out, struct slice frame, bool whole) {
    AUTO(buf_deinit) struct buf name = {0}, path = {0};
    struct slice function = json_scan_member(frame, KEY_FN);
    json_scan_add_text(&name, function.length ? function : json_scan_member(frame, KEY_PC));
    describe_function_name(out, buf_text(&name), whole ? SIZE_MAX : NAME_WIDTH);
    json_scan_add_text(&path, json_scan_member(frame, KEY_SRC));
    if (!path.length && whole)
        json_scan_add_text(&path, json_scan_member(frame, KEY_FILE));
    if (!path.length)
        return;
    uint64_t line = 0;
    json_scan_u64(json_scan_member(frame, KEY_LINE), &line);
    buf_add_text(out, " (");
    describe_source(out, buf_text(&path), line);
    buf_add_char(out, ')');
}

bool place_describe(struct buf *out, const struct place *place, size_t most_frames) {
    if (place->syscall.length) {
        buf_add_text(out, "blocked in ");
        describe_text(out, place->syscall, NAME_WIDTH);
    }
    size_t shown = 0;
    for (struct json_scan_items frame = json_scan_items(place->frames);
         most_frames && json_scan_next(&frame); shown++) {
        buf_add_text(out, shown ? " < " : place->syscall.length ? ": " : "at ");
        if (shown == most_frames) {
            buf_add_text(out, "…");
            return true;
        }
        place_describe_frame(out, frame.value, most_frames == SIZE_MAX);
    }
    return false;
}

static struct place place_of(const struct record *record) {
    return (struct place){json_scan_member(record->line, KEY_SYSCALL),
                          json_scan_member(record->line, KEY_FRAMES)};
}

static struct slice keep_slice(struct arena *arena, struct slice value) {
    return value.length ? (struct slice){arena_copy(arena, value.data, value.length), value.length}
                        : value;
}

static struct place *keep_place(struct arena *arena, struct place place) {
    struct place kept = {keep_slice(arena, place.syscall), keep_slice(arena, place.frames)};
    return arena_copy(arena, &kept, sizeof kept);
}

// An idle thread also waits in a futex, but for a condition or a queue.
static bool waits_for_lock(const char *place) {
    static const char *const functions[] = {"mutex_lock", "mutex_timedlock", "rwlock_",
                                            "lock_wait",  "lock_contended",  "Mutex).Lock",
                                            "flock"};
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
        if (strstr(place, functions[i]))
            return true;
    return false;
}

static void add_stack(struct findings *findings, const struct walk_step *step) {
    AUTO(buf_deinit) struct buf text = {0};
    struct place place = place_of(step->record);
    place_describe(&text, &place, SIZE_MAX);
    struct stack_group *group =
        text_map_get(&findings->stacks_by_text, buf_text(&text), text.length);
    if (!group) {
        group = ARENA_NEW(&findings->arena, struct stack_group);
        group->place = keep_place(&findings->arena, place);
        group->index = findings->stacks.count;
        group->waits_for_lock = waits_for_lock(text.data);
        text_map_put(&findings->stacks_by_text, text.data, text.length, group);
        VEC_PUSH(&findings->stacks, group);
    }
    VEC_PUSH(&group->threads, step->thread);
}

static void add_line(struct findings *findings, const struct walk_step *step) {
    const struct record *record = step->record;
    if (record->kind == RECORD_HANG && step->call) {
        map_put(&findings->hangs, step->call->serial,
                keep_place(&findings->arena, place_of(record)));
    } else if (record->kind == RECORD_STACK && step->thread && step->selected) {
        add_stack(findings, step);
    } else if (step->thread && record_is_event(record, EV_SIGNAL)) {
        AUTO(buf_deinit) struct buf name = {0};
        describe_text(&name, json_scan_member(record->line, KEY_SIG), NAME_WIDTH);
        map_put(&findings->signals, step->thread->index,
                arena_string(&findings->arena, buf_text(&name)));
    }
}

static struct found_call keep_call(struct findings *findings, const struct traced_call *call,
                                   const struct place *hang) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_call(&text, call, findings->width);
    if (function_shows_registers(call->function))
        buf_add_text(&text, RAW_REGISTERS_NOTE);
    describe_reference(&text, call);
    return (struct found_call){call->serial, call->duration, call->function,
                               arena_string(&findings->arena, buf_text(&text)), hang};
}

// They come innermost first.
static void add_open_call(struct findings *findings, const struct traced_call *call,
                          const struct place *hang) {
    const struct lane *lane = lanes_get(&findings->lanes, call->thread, call->goroutine);
    if (lane->index == findings->open.count)
        VEC_PUSH(&findings->open,
                 (struct open_lane){.lane = lane,
                                    .signal = map_get(&findings->signals, call->thread->index)});
    struct open_lane *open = &findings->open.items[lane->index];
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
    const struct place *hang =
        findings->hangs.count ? map_remove(&findings->hangs, step->call->serial) : NULL;
    if (step->selected && step->call->outcome == OUTCOME_IN_FLIGHT)
        add_open_call(findings, step->call, hang);
    else if (step->selected && hang && findings->ended_hang_count++ < findings->most_calls)
        VEC_PUSH(&findings->ended_hangs, keep_call(findings, step->call, hang));
}

const struct place *open_lane_place(const struct open_lane *open) {
    const struct place *place = open->calls.items[0].hang;
    return place && (place->syscall.length || place->frames.length) ? place : NULL;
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
    return COMPARE(b->waits_for_lock, a->waits_for_lock) ?: COMPARE(a->index, b->index);
}

void findings_finish(struct findings *findings) {
    VEC_SORT(&findings->open, compare_lanes);
    VEC_SORT(&findings->stacks, compare_stacks);
}
