#include "query/walk.h"

#include "base/clock.h"
#include "base/order.h"
#include "query/futures.h"
#include "query/profile/call_set.h"
#include "query/profile/stack_table.h"
#include "query/run_index.h"
#include "query/run_summary.h"
#include "store/reader.h"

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

struct walk {
    struct reader *reader;
    struct filter *filter; // NULL if it would select everything
    struct run_index run_index;
    struct run_summary summary;
    struct futures futures;
    bool shows_polls;
    VEC(uint32_t) open_counts; // by the function's index
    // A bit, by serial, for each call that was not selected; unless the walk may rewind, only for
    // those with marks.
    VEC(uint8_t) rejected;
    struct stack_table stacks;
    struct call_set selected_calls; // after a rewind, and only if samples need it
    struct sample sample;           // of the latest step
    enum time_source time_source;
    struct map open;      // frames, by id
    struct map muted;     // frames that were muted while open, until their callees end; by serial
    struct frame *due;    // such a frame, whose last callee ended in the latest step
    struct map innermost; // by thread index; only for lines that never name a parent
    struct frame *spare;
    struct walk_step step;
    struct frame *exited;         // in the latest step
    const struct record *held;    // read, and still to be taken
    VEC(struct frame *) leftover; // what was open at the end of a run, oldest first
    uint64_t serial;
    uint64_t run_start, run_end;
    uint64_t present;   // when the end of a run that is still recording was reached
    bool lines_missing; // in this part, or just before it
    bool has_lines, run_closed, finished, may_rewind, rewound;
    bool samples_follow_calls; // some did in the first pass
};

struct error *walk_create(const char *path, const struct filter_options *filter,
                          struct walk **result) {
    AUTO(walk_destroyp) struct walk *walk = NEW(struct walk);
    if (filter)
        TRY(filter_create(filter, &walk->filter));
    walk->shows_polls = filter && filter->polls;
    walk->time_source = filter ? filter->samples : TIME_OF_RUN;
    if (walk->filter && filter_selects_all(walk->filter))
        filter_destroy(TAKE(walk->filter));
    TRY(reader_create(path, &walk->reader));
    run_summary_load(&walk->summary, path);
    walk->run_index.facts.path = arena_string(&walk->run_index.arena, path);
    walk->run_index.facts.recording = reader_is_recording(walk->reader);
    *result = TAKE(walk);
    return NULL;
}

static struct frame *frame_of(struct traced_call *call) {
    return (struct frame *)call;
}

static void release(struct walk *walk, struct frame *frame) {
    for (; frame && !--frame->references; frame = frame_of(frame->call.parent)) {
        frame->next_spare = walk->spare;
        walk->spare = frame;
    }
}

static void release_all(struct walk *walk) {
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
}

void walk_destroy(struct walk *walk) {
    if (!walk)
        return;
    release_all(walk);
    for (struct frame *frame = walk->spare, *next; frame; frame = next) {
        next = frame->next_spare;
        buf_deinit(&frame->line);
        free(frame);
    }
    run_index_deinit(&walk->run_index);
    run_summary_deinit(&walk->summary);
    vec_deinit(&walk->rejected);
    stack_table_deinit(&walk->stacks);
    filter_destroy(walk->filter);
    reader_destroy(walk->reader);
    free(walk);
}

static void note_time(struct walk *walk, uint64_t time) {
    run_index_add_time(&walk->run_index, time);
    if (!walk->run_start)
        walk->run_start = time;
    if (time > walk->run_end)
        walk->run_end = time;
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

// For a mark that passes the filters on lines, but not by itself those on calls.
static void tie_to_call(struct walk *walk, struct walk_step *step) {
    step->selected = step->call && !was_rejected(walk, step->call->serial);
    step->follows_call = step->selected && !walk->rewound;
    if (step->call)
        frame_of(step->call)->has_marks = true;
}

static bool joins_futures(const struct walk *walk) {
    return walk->run_index.has_async && !walk->shows_polls;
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
    if (record->future && call->function->async && joins_futures(walk)) {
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
    note_time(walk, record->time);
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
    if (joins_futures(walk))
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

static const struct walk_step *take_entry(struct walk *walk, const struct record *record) {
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

static const struct walk_step *take_exit(struct walk *walk, const struct record *record) {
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
        note_time(walk, call->start + call->duration);
    return leave(walk, frame, record);
}

static int compare_serials(const void *left, const void *right) {
    const struct frame *a = *(struct frame *const *)left, *b = *(struct frame *const *)right;
    return COMPARE(a->call.serial, b->call.serial);
}

static void close_run(struct walk *walk) {
    MAP_FOREACH (slot, &walk->open)
        VEC_PUSH(&walk->leftover, slot->value);
    VEC_SORT(&walk->leftover, compare_serials);
    map_deinit(&walk->open);
    map_deinit(&walk->innermost);
    call_set_deinit(&walk->selected_calls);
    stack_table_begin_part(&walk->stacks, true);
    run_index_end_run(&walk->run_index, walk->run_end, walk->finished);
    walk->run_closed = true;
}

static enum activity activity_of(const struct record *record) {
    if (record->kind == RECORD_SAMPLE)
        return ACTIVITY_RUNNING;
    struct slice state = json_scan_member(record->line, KEY_STATE);
    return json_scan_equals(state, STATE_DISK)     ? ACTIVITY_DISK
           : json_scan_equals(state, STATE_QUEUED) ? ACTIVITY_QUEUED
                                                   : ACTIVITY_SLEEP;
}

static void read_sample(struct walk *walk, const struct record *record, struct sample *sample) {
    *sample = (struct sample){
        .activity = activity_of(record),
        .stack = walk_find_stack(walk, record->stack),
        .start = record->time ?: walk->run_end,
        .duration = record->duration,
        .count = 1,
        .tag = record->tag,
    };
    if (sample->activity == ACTIVITY_RUNNING)
        return;
    sample->count = record_number(record, KEY_N) ?: 1;
    sample->syscall = stack_table_name(&walk->stacks, json_scan_member(record->line, KEY_SYSCALL));
    sample->waker =
        run_index_other_thread(&walk->run_index, json_scan_member(record->line, KEY_WAKER));
    sample->open = json_scan_is_true(json_scan_member(record->line, KEY_OPEN));
}

// For a sample that passes the filters on lines, but not by its stack those on calls.
static void tie_sample_to_call(struct walk *walk, struct walk_step *step) {
    const struct record *record = step->record;
    step->selected = record->has_parent &&
                     (!walk->rewound || call_set_has(&walk->selected_calls, record->parent));
    step->follows_call = step->selected && !walk->rewound;
    walk->samples_follow_calls |= step->follows_call;
}

static const struct walk_step *take_sample(struct walk *walk, const struct record *record) {
    struct sample *sample = &walk->sample;
    struct walk_step *step = &walk->step;
    *step = (struct walk_step){WALK_LINE, .record = record, .selected = true, .sample = sample};
    step->thread = run_index_thread(&walk->run_index, record->thread);
    step->call = record->has_parent ? map_get(&walk->open, record->parent) : NULL;
    read_sample(walk, record, sample);
    if (!sample->tag.length && step->call)
        sample->tag = step->call->tag;
    walk->run_index.facts.samples++;
    note_time(walk, record->time);
    if (record->time && record->kind == RECORD_WAIT && sample->count == 1)
        note_time(walk, record->time + record->duration);
    if (!walk->filter)
        return step;
    step->selected = filter_selects_sample(walk->filter, sample, step->thread, walk->run_start);
    if (step->selected && filter_judges_calls(walk->filter) &&
        !filter_selects_stack(walk->filter, sample->stack))
        tie_sample_to_call(walk, step);
    return step;
}

static const struct walk_step *take_line(struct walk *walk, const struct record *record) {
    if (record->kind == RECORD_META && run_index_is_new_run(&walk->run_index, record)) {
        if (!walk->run_closed) {
            close_run(walk);
            walk->held = record;
            return NULL;
        }
        walk->run_closed = false;
        walk->run_start = walk->run_end = 0;
    }
    if (record->kind == RECORD_META)
        stack_table_begin_part(&walk->stacks, false);
    // A part restates what earlier ones said, which is news only where those are missing.
    bool restated = json_scan_type(json_scan_member(record->line, KEY_AGAIN)) == JSON_SCAN_BOOL;
    if (restated && !walk->lines_missing)
        return NULL;
    if (!restated)
        note_time(walk, record->time);
    bool lines_missing = run_index_add_line(&walk->run_index, record);
    walk->lines_missing = lines_missing || (walk->lines_missing && record->kind != RECORD_META);
    if (lines_missing)
        MAP_FOREACH (slot, &walk->open)
            ((struct frame *)slot->value)->exit_may_be_missing = true;

    struct walk_step *step = &walk->step;
    *step = (struct walk_step){.kind = WALK_LINE, .record = record};
    if (record->kind == RECORD_HANG && record->id_json.length)
        step->call = map_get(&walk->open, record->id);
    else if (record->has_parent)
        step->call = map_get(&walk->open, record->parent);
    if (record->thread.length)
        step->thread = run_index_thread(&walk->run_index, record->thread);
    if (record->kind == RECORD_STACK || record->kind == RECORD_HANG)
        step->holder =
            run_index_other_thread(&walk->run_index, json_scan_member(record->line, KEY_HOLDER));
    step->selected =
        !walk->filter || filter_selects_line(walk->filter, record, step->thread, walk->run_start);
    if (walk->filter && step->selected && record->kind == RECORD_MARK &&
        !filter_selects_mark(walk->filter, record))
        tie_to_call(walk, step);
    if (step->thread && record_is_event(record, EV_SIGNAL))
        run_summary_see_signal(&walk->summary, step->thread);
    return step;
}

// NULL if the record makes no step.
static const struct walk_step *take_record(struct walk *walk, const struct record *record) {
    walk->has_lines = true;
    switch (record->kind) {
    case RECORD_IN:
    case RECORD_OPEN:
        return record->id_json.length ? take_entry(walk, record) : NULL;
    case RECORD_OUT:
        return record->id_json.length ? take_exit(walk, record) : NULL;
    case RECORD_SAMPLE:
    case RECORD_WAIT:
        return take_sample(walk, record);
    case RECORD_FRAMES:
        walk->run_index.facts.shortened_stacks += !stack_table_add(&walk->stacks, record);
        walk->step = (struct walk_step){WALK_LINE, .record = record, .selected = true};
        return &walk->step;
    case RECORD_UNKNOWN:
        return NULL;
    default:
        return take_line(walk, record);
    }
}

// Totals are by function, so no other filter can be applied to them.
static void filter_totals(struct walk *walk, struct run_facts *facts) {
    facts->totals_unused = !filter_is_by_function(walk->filter);
    VEC_FOREACH (function, &facts->functions)
        if ((*function)->totals &&
            (facts->totals_unused || !filter_selects_function(walk->filter, *function)))
            (*function)->totals = NULL;
}

static void finish(struct walk *walk) {
    struct run_facts *facts = &walk->run_index.facts;
    facts->malformed = reader_malformed(walk->reader);
    facts->recording &= !facts->ended;
    // What a flight recorder has written does not reach to the present.
    if (facts->recording && !facts->windows.in_use) {
        walk->present = walk->present ?: clock_wall();
        note_time(walk, walk->present);
    }
    facts->empty = !walk->has_lines && !facts->malformed && !facts->recording;
    walk->finished = true;
    close_run(walk);
    if (walk->filter)
        filter_totals(walk, facts);
    run_summary_add_facts(&walk->summary, facts);
}

static const struct record *next_record(struct walk *walk) {
    if (!joins_futures(walk))
        return reader_next(walk->reader);
    return futures_next(&walk->futures, walk->reader, &walk->run_index, &walk->summary);
}

const struct walk_step *walk_next(struct walk *walk) {
    release(walk, TAKE(walk->exited));
    if (walk->due)
        return leave(walk, TAKE(walk->due), NULL);
    for (;;) {
        if (walk->leftover.count) {
            struct frame *frame = walk->leftover.items[--walk->leftover.count];
            return (frame->exit_may_be_missing ? leave_unseen : leave_in_flight)(walk, frame);
        }
        if (walk->finished)
            return NULL;
        const struct record *record = TAKE(walk->held) ?: next_record(walk);
        const struct walk_step *step = record ? take_record(walk, record) : NULL;
        if (step)
            return step;
        if (!record)
            finish(walk);
    }
}

struct error *walk_take_error(struct walk *walk) {
    return reader_take_error(walk->reader);
}

const struct run_facts *walk_facts(const struct walk *walk) {
    return &walk->run_index.facts;
}

bool walk_is_filtered(const struct walk *walk) {
    return walk->filter;
}

bool walk_has_window(const struct walk *walk) {
    return walk->filter && filter_has_window(walk->filter);
}

bool walk_judges_calls(const struct walk *walk) {
    return walk->filter && filter_judges_calls(walk->filter);
}

enum time_source walk_time_source(const struct walk *walk) {
    return walk->time_source;
}

const struct traced_stack *walk_find_stack(const struct walk *walk, struct slice id) {
    return stack_table_find(&walk->stacks, id);
}

bool walk_is_piped(const struct walk *walk) {
    return reader_is_piped(walk->reader);
}

struct error *walk_allow_rewind(struct walk *walk) {
    walk->may_rewind = true;
    return reader_allow_rewind(walk->reader);
}

struct error *walk_rewind(struct walk *walk) {
    release_all(walk);
    run_index_restart(&walk->run_index);
    walk->held = NULL;
    walk->rewound = true;
    walk->serial = walk->run_start = walk->run_end = 0;
    walk->lines_missing = walk->run_closed = walk->finished = false;
    return reader_rewind(walk->reader);
}
