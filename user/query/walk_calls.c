// Pairs the entries and exits of a walk, and ties each call to its callers.
#include "query/walk_state.h"

#include "base/order.h"

// A call, and what only the walk needs to know of it.
struct frame {
    struct traced_call call;
    struct buf line;      // a copy of its `in` line, which the call's slices point into
    uint64_t callee_time; // time in the calls directly beneath it
    uint64_t references;  // one while it is open, and one for each frame that it is the parent of
    uint64_t nested_time; // in the selected calls of the same function beneath it
    uint64_t functions;   // a bit for its function and those of its callers, by their index
    uint64_t open_callees;
    bool exit_may_be_missing, has_marks;
    struct frame *next_spare;
};

static struct frame *frame_of(struct traced_call *call) {
    return (struct frame *)call;
}

static void release(struct walk *walk, struct frame *frame) {
    for (; frame && !--frame->references; frame = frame_of(frame->call.parent)) {
        frame->next_spare = walk->spare;
        walk->spare = frame;
    }
}

void walk_calls_deinit(struct walk *walk) {
    release(walk, TAKE(walk->exited));
    MAP_FOREACH (slot, &walk->open)
        release(walk, slot->value);
    release(walk, TAKE(walk->due));
    MAP_FOREACH (slot, &walk->muted)
        release(walk, slot->value);
    map_deinit(&walk->muted);
    VEC_FOREACH (frame, &walk->leftover)
        release(walk, *frame);
    map_deinit(&walk->open);
    map_deinit(&walk->innermost);
    vec_deinit(&walk->leftover);
    vec_deinit(&walk->open_counts);
    futures_deinit(&walk->futures);
    call_set_deinit(&walk->selected_calls);
    for (struct frame *frame = TAKE(walk->spare), *next; frame; frame = next) {
        next = frame->next_spare;
        buf_deinit(&frame->line);
        free(frame);
    }
}

// Returns the slice of the frame's copy of the line that corresponds to `value` in the record's.
static struct slice kept(const struct frame *frame, const struct record *record,
                         struct slice value) {
    if (!value.length)
        return value;
    return (struct slice){frame->line.data + (value.data - record->line.data), value.length};
}

// The ouroboros tracer, whose ids are strings, names no parents: its calls nest by thread.
static bool nests_by_thread(const struct traced_call *call) {
    return call->id_json.data[0] == '"' && *call->thread->label;
}

static struct frame *find_parent(struct walk *walk, const struct record *record,
                                 struct frame *frame) {
    if (record->has_parent)
        return map_get(&walk->open, record->parent);
    if (!nests_by_thread(&frame->call))
        return NULL;
    struct frame *parent = map_get(&walk->innermost, frame->call.thread->index);
    map_put(&walk->innermost, frame->call.thread->index, frame);
    return parent;
}

static void leave_thread(struct walk *walk, struct frame *frame) {
    size_t thread = frame->call.thread->index;
    if (map_get(&walk->innermost, thread) != frame)
        return;
    struct traced_call *outer = frame->call.parent;
    while (outer && (outer->outcome != OUTCOME_IN_FLIGHT || outer->thread->index != thread ||
                     !nests_by_thread(outer)))
        outer = outer->parent;
    if (outer)
        map_put(&walk->innermost, thread, frame_of(outer));
    else
        map_remove(&walk->innermost, thread);
}

// Searching all its callers would be slow, so two cheap tests rule out most calls first.
static void find_recursion(struct walk *walk, struct frame *frame) {
    struct traced_call *call = &frame->call;
    size_t index = call->function->index;
    uint64_t bit = 1ULL << index % 64;
    while (walk->open_counts.count <= index)
        VEC_PUSH(&walk->open_counts, 0);
    frame->functions = bit | (call->parent ? frame_of(call->parent)->functions : 0);
    call->recursion = NULL;
    if (!walk->open_counts.items[index]++)
        return;
    for (struct traced_call *caller = call->parent;
         caller && frame_of(caller)->functions & bit && !call->recursion; caller = caller->parent)
        if (caller->function == call->function)
            call->recursion = caller;
}

static void end_recursion(struct walk *walk, struct frame *frame) {
    struct traced_call *call = &frame->call;
    walk->open_counts.items[call->function->index]--;
    call->unnested = call->duration - MIN(frame->nested_time, call->duration);
    if (call->recursion)
        frame_of(call->recursion)->nested_time +=
            frame->nested_time + (call->selected && call->has_duration ? call->unnested : 0);
}

static void note_rejected(struct walk *walk, uint64_t serial) {
    while (walk->rejected.count <= serial / 8)
        VEC_PUSH(&walk->rejected, 0);
    walk->rejected.items[serial / 8] |= 1 << serial % 8;
}

static bool was_rejected(const struct walk *walk, uint64_t serial) {
    return serial / 8 < walk->rejected.count && walk->rejected.items[serial / 8] >> serial % 8 & 1;
}

void walk_calls_tie_mark(struct walk *walk, struct walk_step *step) {
    step->selected = step->call && !was_rejected(walk, step->call->serial);
    step->follows_call = step->selected && !walk->rewound;
    if (step->call)
        frame_of(step->call)->has_marks = true;
}

static const struct walk_step *enter(struct walk *walk, const struct record *record) {
    struct frame *frame = walk->spare ?: NEW(struct frame);
    walk->spare = frame->next_spare;
    frame->line.length = 0;
    buf_add(&frame->line, record->line.data, record->line.length);
    frame->callee_time = frame->nested_time = frame->open_callees = 0;
    frame->references = 1;
    frame->exit_may_be_missing = frame->has_marks = false;

    struct traced_call *call = &frame->call;
    call->function = run_index_function(&walk->run_index, record->fn, record->alt);
    call->future = (struct traced_future){0};
    if (record->future && call->function->async && walk_joins_futures(walk)) {
        call->function = call->function->async;
        call->future.number = record->future;
    }
    call->thread = run_index_thread(&walk->run_index, record->thread);
    call->user = NULL;
    call->serial = walk->serial++;
    call->id = record->id;
    call->goroutine = record->goroutine;
    call->start = record->time ?: walk->run_end;
    call->cpu = record->cpu;
    call->entry_missing = record->kind == RECORD_OUT;
    call->entry = buf_slice(&frame->line);
    call->id_json = kept(frame, record, record->id_json);
    call->args = kept(frame, record, record->args);
    call->kwargs = kept(frame, record, record->kwargs);
    call->tag = kept(frame, record, record->tag);
    call->literal = kept(frame, record, record->literal);
    call->stack = record->stack.length ? walk_find_stack(walk, record->stack) : NULL;
    call->outcome = OUTCOME_IN_FLIGHT;
    call->failed = call->selected = call->has_duration = false;
    call->duration = call->self = call->blocked = call->queued = 0;
    call->value = call->value_literal = (struct slice){0};
    call->outputs = call->error_number = call->error = (struct slice){0};

    struct frame *parent = find_parent(walk, record, frame);
    call->parent = parent ? &parent->call : NULL;
    call->depth = parent ? parent->call.depth + 1 : 0;
    call->task = parent && parent->call.task ? parent->call.task : call->future.number;
    if (parent) {
        parent->references++;
        parent->open_callees++;
    }
    find_recursion(walk, frame);
    map_put(&walk->open, call->id, frame);
    if (walk->rewound && walk->samples_follow_calls)
        call_set_enter(&walk->selected_calls, call, !was_rejected(walk, call->serial));
    walk_note_time(walk, record->time);
    walk->step = (struct walk_step){WALK_ENTRY, call, record, .thread = call->thread};
    return &walk->step;
}

static void return_to(struct walk *walk, struct frame *caller, const struct traced_call *callee) {
    struct traced_call *call = &caller->call;
    caller->callee_time += callee->future.number ? 0 : callee->duration;
    if (--caller->open_callees || !walk->muted.count || !map_remove(&walk->muted, call->serial))
        return;
    uint64_t end = callee->start + callee->duration;
    call->duration = MAX(call->duration, end - MIN(call->start, end));
    call->outcome = OUTCOME_UNKNOWN;
    call->value = slice_of("\"muted\"");
    walk->due = caller;
}

// Call once the outcome and duration are set, and the frame is out of `open`.
static const struct walk_step *leave(struct walk *walk, struct frame *frame,
                                     const struct record *record) {
    struct traced_call *call = &frame->call;
    if (walk_joins_futures(walk))
        frame->callee_time += futures_end_call(&walk->futures, call, call->start + call->duration);
    uint64_t busy = call->future.number ? call->future.busy : call->duration;
    call->self = busy > frame->callee_time ? busy - frame->callee_time : 0;
    if (call->parent)
        return_to(walk, frame_of(call->parent), call);
    if (walk->innermost.count)
        leave_thread(walk, frame);
    if (call->outcome == OUTCOME_IN_FLIGHT)
        walk->run_index.facts.in_flight++;
    else
        walk->run_index.facts.calls++;
    call->selected = !walk->filter || filter_selects_call(walk->filter, call, walk->run_start);
    end_recursion(walk, frame);
    if (!call->selected && (frame->has_marks || walk->may_rewind))
        note_rejected(walk, call->serial);
    if (call->failed)
        run_summary_see_failure(&walk->summary, call->id);
    walk->exited = frame;
    walk->step =
        (struct walk_step){WALK_EXIT, call, record, call->thread, .selected = call->selected};
    return &walk->step;
}

// For a call whose `out` line is not in the input, though the run may have had one.
static const struct walk_step *leave_unseen(struct walk *walk, struct frame *frame) {
    frame->call.outcome = OUTCOME_UNKNOWN;
    frame->call.value = slice_of("\"missing lines\"");
    frame->call.duration = frame->callee_time;
    return leave(walk, frame, NULL);
}

static const struct walk_step *leave_in_flight(struct walk *walk, struct frame *frame) {
    struct traced_call *call = &frame->call;
    uint64_t exit_time = call->thread->process->exit_time;
    uint64_t end = exit_time > call->start && exit_time < walk->run_end ? exit_time : walk->run_end;
    call->duration = end > call->start ? end - call->start : 0;
    return leave(walk, frame, NULL);
}

const struct walk_step *walk_calls_take_entry(struct walk *walk, const struct record *record) {
    struct frame *known = map_get(&walk->open, record->id);
    if (!known)
        return enter(walk, record);
    if (record->kind == RECORD_OPEN) {
        known->exit_may_be_missing = false;
        return NULL;
    }
    walk->held = record;
    return leave_unseen(walk, map_remove(&walk->open, record->id));
}

const struct walk_step *walk_calls_take_exit(struct walk *walk, const struct record *record) {
    struct frame *frame = map_remove(&walk->open, record->id);
    if (!frame) {
        walk->held = record;
        const struct walk_step *step = enter(walk, record);
        if (step->call->start > record->duration)
            step->call->start -= record->duration;
        return step;
    }
    struct traced_call *call = &frame->call;
    // Its line is written when its probes go, but it runs at least as long as its callees do.
    if (frame->open_callees && json_scan_equals(record->why, "muted")) {
        call->duration = record->duration;
        map_put(&walk->muted, call->serial, frame);
        return NULL;
    }
    call->outcome = record->raised.length   ? OUTCOME_RAISED
                    : record->result.length ? OUTCOME_RESULT
                                            : OUTCOME_UNKNOWN;
    call->value = call->outcome == OUTCOME_RAISED   ? record->raised
                  : call->outcome == OUTCOME_RESULT ? record->result
                                                    : record->why;
    call->value_literal = record->literal;
    call->outputs = record->outputs;
    call->error_number = record->error_number;
    call->error = record->error;
    call->failed = record->fail || call->outcome == OUTCOME_RAISED;
    call->duration = record->duration;
    call->blocked = record->blocked;
    call->queued = record->queued;
    // A call that ended unseen has no true duration. A tail call does: only its result is unknown.
    call->has_duration =
        record->has_duration && (!record->why.length || json_scan_equals(record->why, "tail call"));
    if (call->start && !call->entry_missing)
        walk_note_time(walk, call->start + call->duration);
    return leave(walk, frame, record);
}

static int compare_serials(const void *left, const void *right) {
    const struct frame *a = *(struct frame *const *)left, *b = *(struct frame *const *)right;
    return COMPARE(a->call.serial, b->call.serial);
}

void walk_calls_end_run(struct walk *walk) {
    MAP_FOREACH (slot, &walk->open)
        VEC_PUSH(&walk->leftover, slot->value);
    VEC_SORT(&walk->leftover, compare_serials);
    map_deinit(&walk->open);
    map_deinit(&walk->innermost);
    call_set_deinit(&walk->selected_calls);
}

void walk_calls_doubt_exits(struct walk *walk) {
    MAP_FOREACH (slot, &walk->open)
        ((struct frame *)slot->value)->exit_may_be_missing = true;
}

const struct walk_step *walk_calls_next_due(struct walk *walk) {
    release(walk, TAKE(walk->exited));
    if (walk->due)
        return leave(walk, TAKE(walk->due), NULL);
    if (!walk->leftover.count)
        return NULL;
    struct frame *frame = walk->leftover.items[--walk->leftover.count];
    return (frame->exit_may_be_missing ? leave_unseen : leave_in_flight)(walk, frame);
}
