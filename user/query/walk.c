#include "query/walk.h"

#include "base/clock.h"
#include "query/walk_state.h"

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

void walk_destroy(struct walk *walk) {
    if (!walk)
        return;
    walk_calls_deinit(walk);
    run_index_deinit(&walk->run_index);
    run_summary_deinit(&walk->summary);
    vec_deinit(&walk->rejected);
    stack_table_deinit(&walk->stacks);
    filter_destroy(walk->filter);
    reader_destroy(walk->reader);
    free(walk);
}

static void close_run(struct walk *walk) {
    walk_calls_end_run(walk);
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
    walk_note_time(walk, record->time);
    if (record->time && record->kind == RECORD_WAIT && sample->count == 1)
        walk_note_time(walk, record->time + record->duration);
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
        walk_note_time(walk, record->time);
    bool lines_missing = run_index_add_line(&walk->run_index, record);
    walk->lines_missing = lines_missing || (walk->lines_missing && record->kind != RECORD_META);
    if (lines_missing)
        walk_calls_doubt_exits(walk);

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
        walk_calls_tie_mark(walk, step);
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
        return record->id_json.length ? walk_calls_take_entry(walk, record) : NULL;
    case RECORD_OUT:
        return record->id_json.length ? walk_calls_take_exit(walk, record) : NULL;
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
        walk_note_time(walk, walk->present);
    }
    facts->empty = !walk->has_lines && !facts->malformed && !facts->recording;
    walk->finished = true;
    close_run(walk);
    if (walk->filter)
        filter_totals(walk, facts);
    run_summary_add_facts(&walk->summary, facts);
}

static const struct record *next_record(struct walk *walk) {
    if (!walk_joins_futures(walk))
        return reader_next(walk->reader);
    return futures_next(&walk->futures, walk->reader, &walk->run_index, &walk->summary);
}

const struct walk_step *walk_next(struct walk *walk) {
    for (;;) {
        const struct walk_step *step = walk_calls_next_due(walk);
        if (step || walk->finished)
            return step;
        const struct record *record = TAKE(walk->held) ?: next_record(walk);
        step = record ? take_record(walk, record) : NULL;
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
    walk_calls_deinit(walk);
    run_index_restart(&walk->run_index);
    walk->held = NULL;
    walk->rewound = true;
    walk->serial = walk->run_start = walk->run_end = 0;
    walk->lines_missing = walk->run_closed = walk->finished = false;
    return reader_rewind(walk->reader);
}
