#include "record/call_totals.h"

#include "base/map.h"
#include "base/order.h"
#include "base/units.h"
#include "format/json_scan.h"
#include "query/durations.h"

enum {
    // The pause between two rounds of lines doubles until they take this little: 2.8 MB a day.
    BYTES_PER_SECOND = 32,
    BYTES_BESIDE_HISTOGRAM = 200,
};

struct function_totals {
    struct function_name name;
    struct totals_event counts; // but for what `durations` has
    struct durations durations;
    uint64_t calls_emitted;
};

struct call_totals {
    struct sinks *sinks;
    VEC(struct function_totals *) all;
    VEC(struct function_totals *) by_plan;
    struct text_map by_name; // and `alt`, which several plans of the same code share
    uint64_t started, next_round;
    struct buf scratch;
};

struct call_totals *call_totals_create(struct sinks *sinks) {
    struct call_totals *totals = NEW(struct call_totals);
    totals->sinks = sinks;
    return totals;
}

void call_totals_destroy(struct call_totals *totals) {
    if (!totals)
        return;
    VEC_FOREACH (function, &totals->all) {
        durations_deinit(&(*function)->durations);
        free(*function);
    }
    vec_deinit(&totals->all);
    vec_deinit(&totals->by_plan);
    text_map_deinit(&totals->by_name);
    buf_deinit(&totals->scratch);
    free(totals);
}

static struct function_totals *find_by_name(struct call_totals *totals,
                                            const struct function_name *name) {
    struct buf *key = &totals->scratch;
    key->length = 0;
    buf_add(key, &name->alt, sizeof name->alt);
    buf_add_text(key, name->text);
    struct function_totals *function = text_map_get(&totals->by_name, key->data, key->length);
    if (!function) {
        function = NEW(struct function_totals);
        function->name = *name;
        text_map_put(&totals->by_name, key->data, key->length, function);
        VEC_PUSH(&totals->all, function);
    }
    return function;
}

static uint64_t bit_of(const struct call *call) {
    return 1ULL << call->function->id % 64;
}

void call_totals_begin(struct call_totals *totals, const struct call *call,
                       const struct function_name *name) {
    while (totals->by_plan.count <= call->function->id)
        VEC_PUSH(&totals->by_plan, NULL);
    if (!totals->by_plan.items[call->function->id])
        totals->by_plan.items[call->function->id] = find_by_name(totals, name);
    call_notes(call)->functions = bit_of(call) | (call->parent ? call->parent->notes.functions : 0);
}

// Its nearest caller that is the same function, or NULL.
static struct call *find_recursion(const struct call *call) {
    for (struct call *caller = call->parent; caller && caller->notes.functions & bit_of(call);
         caller = caller->parent)
        if (caller->function == call->function)
            return caller;
    return NULL;
}

// It counts as query/walk.c and query/stats.c would, if the record had every call.
void call_totals_end(struct call_totals *totals, const struct call *call,
                     const struct exit_event *exit) {
    struct function_totals *function = totals->by_plan.items[call->function->id];
    struct totals_event *counts = &function->counts;
    counts->calls++;
    counts->raised += exit->raised.length > 0;
    counts->unknown += exit->why.length > 0;
    counts->failed += exit_is_failure(exit);

    uint64_t duration = exit->duration, unnested = 0;
    if (!exit->why.length || json_scan_same(exit->why, slice_of("tail call"))) {
        unnested = duration - MIN(duration, call->notes.nested_time);
        durations_add(&function->durations, duration);
        counts->unnested += unnested;
        counts->self += duration - MIN(duration, call->notes.callee_time);
    }
    if (call->parent)
        call->parent->notes.callee_time += duration;
    struct call *recursion = find_recursion(call);
    if (recursion)
        recursion->notes.nested_time += call->notes.nested_time + unnested;
}

void call_totals_emit(struct call_totals *totals, uint64_t now) {
    uint64_t bytes = 0;
    VEC_FOREACH (each, &totals->all) {
        struct function_totals *function = *each;
        if (function->calls_emitted == function->counts.calls)
            continue;
        function->calls_emitted = function->counts.calls;
        totals->scratch.length = 0;
        durations_add_histogram(&totals->scratch, &function->durations);
        struct event event = {RECORD_TOTALS, now, .function = &function->name,
                              .totals = function->counts};
        event.totals.duration = function->durations.total;
        event.totals.min = function->durations.min;
        event.totals.max = function->durations.max;
        event.totals.histogram = buf_slice(&totals->scratch);
        sinks_add(totals->sinks, &event, NULL);
        bytes += BYTES_BESIDE_HISTOGRAM + totals->scratch.length;
    }
    uint64_t pause = MIN(now - MIN(now, totals->started), bytes * (SECOND / BYTES_PER_SECOND));
    totals->next_round = now + MAX(pause, SECOND);
}

void call_totals_advance(struct call_totals *totals, uint64_t now) {
    if (!totals->started) {
        totals->started = now;
        totals->next_round = now + SECOND;
    }
    if (now >= totals->next_round)
        call_totals_emit(totals, now);
}
