#include "calls/futures.h"

#include <xxhash.h>

#include "base/order.h"
#include "base/text.h"
#include "calls/stacks.h"

// A future that was not seen to finish; all zeros for none.
struct dropped {
    uint64_t number;
    bool kept;
};

// `shared` comes first, so that a call's `struct future *` leads back here.
struct tracked_future {
    struct future shared;
    const char *name;
    uint64_t key;        // in its process's `futures`; 0 while it is not there
    unsigned references; // its open polls
    uint64_t parent;
    struct dropped replaced; // until a poll has told of it
    uint64_t polls, busy, running_since, latest_call;
    uint64_t next_stage; // a poll that starts at a lower one is another future's
    bool late, finished;
    bool has_own_arguments; // and not just what could be read where its ramp was inlined
    struct buf storage;     // for the arguments and the tag
};

static struct tracked_future *tracked(const struct call *call) {
    return call ? (struct tracked_future *)call->poll.future : NULL;
}

static void destroy_if_unused(struct tracked_future *future) {
    if (future->key || future->references)
        return;
    buf_deinit(&future->storage);
    free(future);
}

static void unlist(struct process *process, struct tracked_future *future) {
    if (future->key)
        map_remove(&process->futures, future->key);
    future->key = 0;
    destroy_if_unused(future);
}

void futures_forget(struct process *process) {
    MAP_FOREACH (slot, &process->futures) {
        ((struct tracked_future *)slot->value)->key = 0;
        destroy_if_unused(slot->value);
    }
    map_deinit(&process->futures);
}

// A Rust future may begin with the one that it awaits, so the address alone does not tell.
// For C++, `function` may be NULL.
static uint64_t key_of(const struct function *function, uint64_t frame) {
    uint64_t seed = function && function->language == LANGUAGE_RUST ? function->address : 0;
    return XXH3_64bits_withSeed(&frame, sizeof frame, seed) | 1;
}

// Ends the future whose memory is given up or used again. One with an open poll has finished in
// that poll, and is not dropped.
static struct dropped evict(struct process *process, uint64_t key) {
    struct tracked_future *future = map_get(&process->futures, key);
    struct dropped dropped = {0};
    if (!future)
        return dropped;
    if (!future->references && future->polls)
        dropped = (struct dropped){future->shared.number, future->shared.kept};
    future->finished = true;
    unlist(process, future);
    return dropped;
}

static void list(struct process *process, struct tracked_future *future, uint64_t key) {
    future->replaced = evict(process, key);
    future->key = key;
    map_put(&process->futures, key, future);
}

static struct tracked_future *create(struct pairing *pairing, const char *name, uint64_t time,
                                     const struct call *caller) {
    struct tracked_future *future = NEW(struct tracked_future);
    future->shared = (struct future){.number = ++pairing->future_count, .start = time};
    future->name = name;
    while (caller && !caller->poll.future)
        caller = caller->parent;
    future->parent = caller ? caller->poll.future->number : 0;
    return future;
}

static void store(struct tracked_future *future, const struct capture *capture,
                  const struct hit_data *arguments, struct slice tag) {
    future->shared.capture = capture;
    future->shared.arguments = hit_data_copy(arguments, tag.length, &future->storage);
    size_t size = future->storage.length;
    buf_add(&future->storage, tag.data, tag.length);
    future->shared.tag = (struct slice){future->storage.data + size, tag.length};
}

void futures_add_frame(struct pairing *pairing, struct process *process, const struct hit *hit,
                       const struct call *innermost) {
    const struct site *site = hit->site;
    struct tracked_future *future = tracked(innermost);
    if (!future || future->key || future->finished ||
        !text_equal(future->name, site->coroutine_name) ||
        innermost->function->coroutine.part != COROUTINE_RAMP) {
        future = create(pairing, site->coroutine_name, hit->event->time, innermost);
        AUTO(buf_deinit) struct buf tag = {0};
        if (!(site->capture && decode_tag(pairing->decoder, site->capture, &hit->hit_data, &tag)) &&
            innermost)
            buf_add(&tag, innermost->tag.data, innermost->tag.length);
        store(future, site->capture, &hit->hit_data, buf_slice(&tag));
    }
    list(process, future, key_of(NULL, hit->event->target));
}

static struct tracked_future *find_polled(struct pairing *pairing, struct process *process,
                                          const struct call *call, const struct poll_state *state) {
    const char *name = call->function->coroutine.name;
    uint64_t key = key_of(call->function->function, state->frame);
    struct tracked_future *future = map_get(&process->futures, key);
    if (!future || !text_equal(future->name, name) ||
        (state->starts && state->stage < future->next_stage)) {
        future = create(pairing, name, call->time, call->parent);
        future->late = !state->starts;
        list(process, future, key);
    }
    future->next_stage = state->stage + 1;
    return future;
}

static uint64_t busy_until(const struct tracked_future *future, uint64_t time) {
    return future->busy + (future->references ? time - MIN(future->running_since, time) : 0);
}

static void join(struct call *call, struct tracked_future *future) {
    call->poll = (struct poll){
        .future = &future->shared,
        .place = {.earlier = future->polls,
                  .since = call->time - MIN(future->shared.start, call->time),
                  .busy = busy_until(future, call->time),
                  .parent = future->parent,
                  .drops = future->replaced.number,
                  .late = future->late,
                  .ramp = call->function->coroutine.part == COROUTINE_RAMP},
        .drops_kept = future->replaced.kept,
    };
    future->replaced = (struct dropped){0};
    future->latest_call = call->id;
    // gcc's ramp calls the body, and a coroutine may be resumed before its last resumption is over.
    future->polls += tracked(call->parent) != future;
    if (!future->references++)
        future->running_since = call->time;
}

bool futures_begin_poll(struct pairing *pairing, struct call *call, const struct hit *hit) {
    const struct coroutine *coroutine = &call->function->coroutine;
    if (coroutine->part == COROUTINE_RAMP) {
        join(call, create(pairing, coroutine->name, call->time, call->parent));
        return true;
    }
    struct poll_state state;
    if (!decode_poll(hit->site->capture, &hit->hit_data, &state))
        return false;
    struct process *process = map_get(&pairing->processes, call->pid);
    if (state.destroys) {
        struct dropped dropped = evict(process, key_of(call->function->function, state.frame));
        call->poll = (struct poll){.place.drops = dropped.number, .drops_kept = dropped.kept};
        return false;
    }
    struct tracked_future *future = find_polled(pairing, process, call, &state);
    join(call, future);
    return state.starts && !future->has_own_arguments;
}

void futures_take_arguments(const struct call *call) {
    tracked(call)->has_own_arguments = true;
    store(tracked(call), call->function->entry->capture, &call->arguments, call->tag);
}

static bool has_finished(const struct call *call, const struct call_end *end) {
    return end->ending == ENDING_RETURNED &&
           decode_poll_finished(end->capture, end->hit_data, call->function->entry->capture,
                                &call->arguments);
}

void futures_end_poll(struct pairing *pairing, struct call *call, const struct call_end *end) {
    struct tracked_future *future = tracked(call);
    future->finished |= end->frees_frame;
    // Once it has been resumed again, its state is no longer as this poll left it.
    call->poll.stale = future->finished || future->latest_call != call->id;
    call->poll.done =
        end->ending == ENDING_RAISED ||
        (future->latest_call == call->id && (future->finished || has_finished(call, end)));
    if (future->references == 1)
        future->busy = busy_until(future, end->time);
    if (call->poll.done || (end->ending == ENDING_UNSEEN && !end->is_exact))
        unlist(map_get(&pairing->processes, call->pid), future);
}

void futures_release_poll(struct call *call) {
    struct tracked_future *future = tracked(call);
    future->references--;
    destroy_if_unused(future);
}
