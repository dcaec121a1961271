#include "query/holes.h"

#include "base/order.h"

// Whose calls may be missing in a hole. Holes are looked up by this and the index of the thread or
// process.
enum scope {
    EVERYONE,
    THREAD,
    PROCESS,
    GOROUTINES, // of a process: any of them may have been on the thread that lost events
    SCOPES,
};

struct hole {
    uint64_t start, end;
};

// Once finished, they are sorted by start, and each `end` is the latest so far.
struct hole_list {
    VEC(struct hole) holes;
};

void holes_deinit(struct holes *holes) {
    MAP_FOREACH (slot, &holes->by_scope) {
        vec_deinit(&((struct hole_list *)slot->value)->holes);
        free(slot->value);
    }
    map_deinit(&holes->by_scope);
    vec_deinit(&holes->latest_by_thread);
}

static void add_hole(struct holes *holes, enum scope scope, size_t index, uint64_t from,
                     uint64_t to) {
    struct hole_list *list = map_get(&holes->by_scope, index * SCOPES + scope);
    if (!list) {
        list = NEW(struct hole_list);
        map_put(&holes->by_scope, index * SCOPES + scope, list);
    }
    VEC_PUSH(&list->holes, from < to ? (struct hole){from, to} : (struct hole){to, from});
}

static uint64_t *latest_event_of(struct holes *holes, const struct traced_thread *thread) {
    while (holes->latest_by_thread.count <= thread->index)
        VEC_PUSH(&holes->latest_by_thread, 0);
    return &holes->latest_by_thread.items[thread->index];
}

// A loss is written when it is noticed, so it began at some time since the thread's last event.
static void add_loss(struct holes *holes, const struct traced_thread *thread, uint64_t time) {
    if (!thread) {
        add_hole(holes, EVERYONE, 0, 0, time);
        return;
    }
    add_hole(holes, THREAD, thread->index, *latest_event_of(holes, thread), time);
    add_hole(holes, GOROUTINES, thread->process->index, *latest_event_of(holes, thread), time);
}

static void add_gap(struct holes *holes, const struct record *record,
                    const struct run_facts *facts) {
    uint64_t pid = record_number(record, KEY_PID);
    uint64_t end = record->has_duration ? record->time + record->duration : UINT64_MAX;
    // It is nearly always one of the newest.
    for (size_t index = facts->processes.count; index--;) {
        if (facts->processes.items[index]->pid == pid) {
            add_hole(holes, PROCESS, index, record->time, end);
            return;
        }
    }
    add_hole(holes, EVERYONE, 0, record->time, end);
}

static void add_line(struct holes *holes, const struct walk_step *step,
                     const struct run_facts *facts) {
    const struct record *record = step->record;
    if (record->kind == RECORD_LOST) {
        if (record_number(record, KEY_N) || !record_number(record, KEY_SAMPLES))
            add_loss(holes, step->thread, record->time ?: UINT64_MAX);
    } else if (record->kind == RECORD_GAP) {
        add_gap(holes, record, facts);
    } else if (record->kind == RECORD_TOTALS && !holes->has_totals) {
        // Calls were left out by their durations or their times, which differ from run to run.
        add_hole(holes, EVERYONE, 0, 0, UINT64_MAX);
        holes->has_totals = true;
    } else if (record->kind == RECORD_PAUSED) {
        holes->paused_since = holes->paused_since ?: record->time;
    } else if (record->kind == RECORD_RESUMED) {
        add_hole(holes, EVERYONE, 0, holes->paused_since, record->time);
        holes->paused_since = 0;
    } else if (record->kind == RECORD_SKIPPED || facts->missing_parts > holes->missing_parts) {
        add_hole(holes, EVERYONE, 0, holes->latest, record->time);
        holes->missing_parts = facts->missing_parts;
    }
}

void holes_add(struct holes *holes, const struct walk_step *step, const struct run_facts *facts) {
    const struct traced_call *call = step->call;
    if (step->kind == WALK_LINE)
        add_line(holes, step, facts);
    else if (step->kind == WALK_ENTRY || call->has_duration)
        holes->latest = *latest_event_of(holes, call->thread) = call->start + call->duration;
}

static int compare_starts(const void *left, const void *right) {
    return COMPARE(((const struct hole *)left)->start, ((const struct hole *)right)->start);
}

void holes_finish(struct holes *holes) {
    if (holes->paused_since)
        add_hole(holes, EVERYONE, 0, holes->paused_since, UINT64_MAX);
    MAP_FOREACH (slot, &holes->by_scope) {
        struct hole_list *list = slot->value;
        VEC_SORT(&list->holes, compare_starts);
        for (size_t i = 1; i < list->holes.count; i++)
            if (list->holes.items[i].end < list->holes.items[i - 1].end)
                list->holes.items[i].end = list->holes.items[i - 1].end;
    }
}

static bool scope_overlaps(const struct holes *holes, enum scope scope, size_t index,
                           struct hole span) {
    const struct hole_list *list = map_get(&holes->by_scope, index * SCOPES + scope);
    size_t begun = 0; // how many start before the span ends
    for (size_t most = list ? list->holes.count : 0; begun < most;) {
        size_t middle = (begun + most) / 2;
        if (list->holes.items[middle].start <= span.end)
            begun = middle + 1;
        else
            most = middle;
    }
    return begun && list->holes.items[begun - 1].end >= span.start;
}

bool holes_overlap(const struct holes *holes, const struct lane *lane, uint64_t start,
                   uint64_t end) {
    if (!lane)
        return holes->by_scope.count;
    struct hole span = {start, end};
    size_t process = lane->thread->process->index;
    return scope_overlaps(holes, EVERYONE, 0, span) ||
           scope_overlaps(holes, PROCESS, process, span) ||
           (lane->goroutine || lane->task
                ? scope_overlaps(holes, GOROUTINES, process, span)
                : scope_overlaps(holes, THREAD, lane->thread->index, span));
}
