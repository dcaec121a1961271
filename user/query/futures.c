#include "query/futures.h"

#include "base/order.h"

struct joined_future {
    uint64_t number, id;
    const struct traced_function *function;
    const struct traced_thread *thread; // of its latest poll
    uint64_t start, last_seen;
    uint64_t polls, busy, blocked, queued;
    unsigned running;   // its open polls
    uint64_t omissions; // how many the run had at its latest line
    bool late, failed;
    bool resumed;           // it has had more than its ramp
    struct buf ramp_result; // JSON
};

// A poll, or a helper that does nothing of the source's.
struct hidden_call {
    uint64_t future;           // its number, or 0
    uint64_t shown_as, caller; // ids that the walk knows, or 0
    uint64_t start, busy_before;
    bool ramp;
};

static void future_destroy(struct joined_future *future) {
    if (future)
        buf_deinit(&future->ramp_result);
    free(future);
}

void futures_deinit(struct futures *futures) {
    MAP_FOREACH (slot, &futures->by_id)
        future_destroy(slot->value);
    MAP_FOREACH (slot, &futures->polls)
        free(slot->value);
    map_deinit(&futures->by_number);
    map_deinit(&futures->by_id);
    map_deinit(&futures->polls);
    map_deinit(&futures->polled);
    vec_deinit(&futures->closing);
    future_destroy(futures->ended);
    memset(futures, 0, sizeof *futures);
}

// It grows whenever a poll may have been left out of the record.
static uint64_t count_omissions(const struct run_facts *facts) {
    return facts->lost + facts->gaps + facts->endless_gaps + facts->pauses + facts->missing_parts +
           facts->skipped_lines + facts->windows.count;
}

// The id by which the walk knows the call, or 0.
static uint64_t shown_id(const struct futures *futures, uint64_t id) {
    const struct hidden_call *hidden = map_get(&futures->polls, id);
    const struct recent_poll *recent = &futures->recent[id % FUTURES_RECENT_POLLS];
    return hidden ? hidden->shown_as : recent->id == id ? recent->shown_as : id;
}

// ---- Endings ----

static struct record *make_exit(struct futures *futures, struct joined_future *future,
                                const struct record *model) {
    map_remove(&futures->by_number, future->number);
    futures->made = *model;
    futures->made.id = future->id;
    futures->made.duration = future->last_seen - MIN(future->start, future->last_seen);
    futures->made.has_duration = !future->late;
    futures->made.fail = future->failed;
    futures->made.blocked = future->blocked;
    futures->made.queued = future->queued;
    return &futures->made;
}

// Of a coroutine that was never resumed, all that is known is that its ramp returned.
static const struct record *end_unseen(struct futures *futures, struct joined_future *future,
                                       const char *why) {
    struct record exit = {RECORD_OUT, .line = slice_of("{}"), .id_json = slice_of("0")};
    if (future->resumed || !future->ramp_result.length)
        exit.why = slice_of(why);
    else
        exit.result = buf_slice(&future->ramp_result);
    return make_exit(futures, future, &exit);
}

// The result of the source's function. A coroutine leaves that in its promise.
static void unwrap_result(struct record *exit) {
    struct slice promise = json_scan_member(exit->outputs, OUTPUT_PROMISE);
    if (promise.length)
        exit->outputs = (struct slice){0};
    if (json_scan_type(exit->result) == JSON_SCAN_NULL)
        exit->result = promise.length ? promise : slice_of("{\"?\":\"not captured\"}");
    else if (json_scan_member(exit->result, "Ready").length)
        exit->result = json_scan_member(exit->result, "Ready");
}

static const struct record *end_poll(struct futures *futures, const struct hidden_call *poll,
                                     struct joined_future *future, const struct record *record) {
    future->running--;
    future->last_seen = MAX(future->last_seen, poll->start + record->duration);
    future->busy = MAX(future->busy, poll->busy_before + record->duration);
    future->failed |= record->fail;
    if (poll->caller != future->id) {
        future->blocked += record->blocked;
        future->queued += record->queued;
    }
    if (poll->ramp)
        buf_add(&future->ramp_result, record->result.data, record->result.length);
    if (!record->done && (!record->why.length || json_scan_equals(record->why, "tail call")))
        return NULL;
    struct record *exit = make_exit(futures, future, record);
    unwrap_result(exit);
    return exit;
}

static const struct record *join_exit(struct futures *futures, const struct record *record) {
    AUTO_FREE struct hidden_call *hidden = map_remove(&futures->polls, record->id);
    if (!hidden)
        return record;
    futures->recent[record->id % FUTURES_RECENT_POLLS] =
        (struct recent_poll){record->id, hidden->shown_as};
    if (hidden->future && hidden->caller && hidden->caller != hidden->shown_as) {
        uintptr_t time = (uintptr_t)map_get(&futures->polled, hidden->caller) + record->duration;
        map_put(&futures->polled, hidden->caller, (void *)(time ?: 1));
    }
    struct joined_future *future = map_get(&futures->by_number, hidden->future);
    return future ? end_poll(futures, hidden, future, record) : NULL;
}

// ---- Beginnings ----

static uint64_t seconds_in(struct slice poll, const char *key) {
    uint64_t nanoseconds = 0;
    json_scan_seconds(json_scan_member(poll, key), &nanoseconds);
    return nanoseconds;
}

static uint64_t number_in(struct slice poll, const char *key) {
    uint64_t number = 0;
    json_scan_u64(json_scan_member(poll, key), &number);
    return number;
}

static struct joined_future *begin_future(struct futures *futures, const struct record *record,
                                          const struct traced_function *function) {
    struct joined_future *future = NEW(struct joined_future);
    *future = (struct joined_future){
        .number = record->future,
        .id = record->id,
        .function = function,
        .start = record->time - MIN(seconds_in(record->poll, KEY_SINCE), record->time),
        .late = json_scan_is_true(json_scan_member(record->poll, KEY_LATE)),
    };
    map_put(&futures->by_number, future->number, future);
    map_put(&futures->by_id, future->id, future);
    const struct joined_future *parent =
        map_get(&futures->by_number, number_in(record->poll, KEY_PAR));
    futures->made = *record;
    futures->made.time = future->start;
    futures->made.has_parent = parent;
    futures->made.parent = parent ? parent->id : 0;
    return future;
}

static const struct record *begin_poll(struct futures *futures, const struct record *record,
                                       struct hidden_call *poll, struct run_index *index) {
    struct joined_future *future = map_get(&futures->by_number, record->future);
    bool is_new = !future;
    if (is_new)
        future = begin_future(futures, record,
                              run_index_function(index, record->fn, record->alt)->async);
    poll->shown_as = future->id;
    poll->busy_before = seconds_in(record->poll, KEY_BUSY);
    poll->ramp = json_scan_is_true(json_scan_member(record->poll, KEY_RAMP));
    future->running++;
    future->resumed |= !poll->ramp;
    future->polls = number_in(record->poll, KEY_N) + (poll->caller != future->id);
    future->busy = MAX(future->busy, poll->busy_before);
    future->last_seen = MAX(future->last_seen, record->time);
    future->omissions = count_omissions(&index->facts);
    future->thread = run_index_thread(index, record->thread);
    return is_new ? &futures->made : NULL;
}

static const struct record *hide_entry(struct futures *futures, const struct record *record,
                                       struct run_index *index) {
    struct joined_future *dropped =
        map_get(&futures->by_number, number_in(record->poll, KEY_DROPS));
    if (dropped) {
        futures->held = record;
        return end_unseen(futures, dropped, "\"dropped\"");
    }
    if (map_get(&futures->polls, record->id) || map_get(&futures->by_id, record->id))
        return NULL;
    struct hidden_call *hidden = NEW(struct hidden_call);
    hidden->future = record->future;
    hidden->start = record->time;
    hidden->shown_as = hidden->caller = record->has_parent ? shown_id(futures, record->parent) : 0;
    map_put(&futures->polls, record->id, hidden);
    return record->future ? begin_poll(futures, record, hidden, index) : NULL;
}

// ---- Records ----

// NULL if the walk is not to see it.
static const struct record *join(struct futures *futures, const struct record *record,
                                 struct run_index *index) {
    if (record->kind == RECORD_OUT)
        return join_exit(futures, record);
    if ((record->kind == RECORD_IN || record->kind == RECORD_OPEN) && record->id_json.length &&
        run_index_function(index, record->fn, record->alt)->async)
        return hide_entry(futures, record, index);
    futures->made = *record;
    if (record->has_parent) {
        futures->made.parent = shown_id(futures, record->parent);
        futures->made.has_parent = futures->made.parent;
    }
    if (record->kind == RECORD_HANG)
        futures->made.id = shown_id(futures, record->id);
    return &futures->made;
}

static int compare_ids(const void *left, const void *right) {
    return COMPARE((*(struct joined_future *const *)left)->id,
                   (*(struct joined_future *const *)right)->id);
}

// A future stays open only if the record would have had its next poll.
static void begin_closing(struct futures *futures, const struct run_facts *facts) {
    MAP_FOREACH (slot, &futures->by_number) {
        struct joined_future *future = slot->value;
        if (!future->running && (!future->resumed || future->function->muted ||
                                 future->omissions != count_omissions(facts)))
            VEC_PUSH(&futures->closing, future);
    }
    VEC_SORT(&futures->closing, compare_ids);
    map_deinit(&futures->by_number);
    MAP_FOREACH (slot, &futures->polls)
        free(slot->value);
    map_deinit(&futures->polls);
    memset(futures->recent, 0, sizeof futures->recent);
    futures->at_end = true;
}

const struct record *futures_next(struct futures *futures, struct reader *reader,
                                  struct run_index *index, struct run_summary *summary) {
    future_destroy(TAKE(futures->ended));
    for (;;) {
        if (futures->closing.count) {
            struct joined_future *future = futures->closing.items[--futures->closing.count];
            return end_unseen(futures, future,
                              future->function->muted ? "\"muted\"" : "\"missing lines\"");
        }
        if (futures->at_end) {
            futures->at_end = false;
            return TAKE(futures->held);
        }
        const struct record *record = TAKE(futures->held) ?: reader_next(reader);
        if (record && record->kind == RECORD_OUT && (record->fail || record->raised.length))
            run_summary_see_failure(summary, record->id);
        if (!record || (record->kind == RECORD_META && run_index_is_new_run(index, record))) {
            futures->held = record;
            begin_closing(futures, &index->facts);
        } else if ((record = join(futures, record, index))) {
            return record;
        }
    }
}

uint64_t futures_end_call(struct futures *futures, struct traced_call *call, uint64_t time) {
    struct joined_future *future = map_remove(&futures->by_id, call->id);
    if (future) {
        if (map_get(&futures->by_number, future->number) == future)
            map_remove(&futures->by_number, future->number);
        bool running = future->running && call->outcome == OUTCOME_IN_FLIGHT;
        uint64_t busy = future->busy + (running ? time - MIN(future->last_seen, time) : 0);
        call->future = (struct traced_future){future->number, future->polls,
                                              MIN(busy, call->duration), running};
        call->thread = future->thread;
        future_destroy(futures->ended);
        futures->ended = future;
    }
    return (uintptr_t)map_remove(&futures->polled, call->id);
}
