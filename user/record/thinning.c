#include "record/thinning.h"

#include "base/text.h"
#include "record/held_event.h"

// A sample has no state.
static const char *const states[] = {"", STATE_SLEEP, STATE_DISK, STATE_QUEUED};

struct series {
    uint64_t total; // of all its events so far
    // The group that is being filled.
    uint64_t duration, count;
    struct held_event *drawn;
};

struct thinning {
    struct sinks *sinks;
    const struct call *call;
    unsigned detail;
    unsigned short seed[3];
    struct series series[ARRAY_SIZE(states)];
};

void emit_time_spent(struct sinks *sinks, struct event event, const struct call *call) {
    event.spent.parent = call ? call->id : 0;
    event.spent.tag = call ? call->tag : (struct slice){0};
    sinks_add(sinks, &event, call);
}

struct thinning *thinning_create(struct sinks *sinks, const struct call *call, unsigned detail) {
    struct thinning *thinning = NEW(struct thinning);
    *thinning = (struct thinning){sinks, call, detail, .seed = {0, 0, call ? call->id : 0}};
    return thinning;
}

static void end_group(struct thinning *thinning, struct series *series) {
    AUTO_FREE struct held_event *drawn = TAKE(series->drawn);
    if (!drawn)
        return;
    drawn->event.spent.duration = series->duration;
    if (drawn->event.kind == RECORD_WAIT && series->count > 1)
        drawn->event.spent.count = series->count;
    emit_time_spent(thinning->sinks, drawn->event, thinning->call);
    series->duration = series->count = 0;
}

void thinning_destroy(struct thinning *thinning) {
    for (size_t i = 0; thinning && i < ARRAY_SIZE(states); i++)
        end_group(thinning, &thinning->series[i]);
    free(thinning);
}

static struct series *series_of(struct thinning *thinning, const char *state) {
    size_t i = ARRAY_SIZE(states) - 1;
    while (i && !(state && text_equal(state, states[i])))
        i--;
    return &thinning->series[i];
}

void thinning_add(struct thinning *thinning, const struct event *event) {
    const struct time_event *spent = &event->spent;
    struct series *series = series_of(thinning, spent->state);
    uint64_t group = series->total / thinning->detail;
    series->total += spent->duration;
    if (spent->duration >= group || spent->open) {
        emit_time_spent(thinning->sinks, *event, thinning->call);
        return;
    }
    series->duration += spent->duration;
    series->count += spent->count ?: 1;
    if (erand48(thinning->seed) * (double)series->duration <= (double)spent->duration) {
        free(series->drawn);
        series->drawn = held_event_create(event);
    }
    if (series->duration >= group)
        end_group(thinning, series);
}
