#include "record/captures.h"

#include "base/units.h"
#include "probe/sampling.h"

enum {
    // Past this, new copies are dropped. It is reached only while a large file is first read.
    MOST_BACKLOG = 96 << 20,
    MOST_WAITING = 1 << 18,
    // A copy's records follow each other within microseconds, unless its thread is preempted.
    MOST_UNCLAIMED_COPIES = 1024,
};

struct waiting {
    struct stack_capture capture;
    struct unwind_request request;
    struct waiting *next;
};

struct captures {
    struct probes *probes;
    struct pipeline *pipeline;
    struct clocks *clocks; // or NULL
    struct unwinding *unwinding;
    struct capture_handler handlers[CAPTURE_KIND_COUNT];

    struct map copies; // by number, until their events come
    // In the ring's order. Those before `unarrived` wait only for their stacks.
    struct waiting *first, *unarrived, *last;
    size_t count;
    uint64_t next_time;

    uint64_t dropped;   // here, and not in the kernel
    uint64_t lost_told; // by `lost` lines
    uint64_t lost_mappings;
};

DEFINE_GUARD(struct captures *, captures_destroy)

struct error *captures_create(const struct captures_options *options, struct captures **captures) {
    AUTO(captures_destroyp) struct captures *made = NEW(struct captures);
    made->probes = options->probes;
    made->pipeline = options->pipeline;
    made->next_time = UINT64_MAX;
    made->clocks = options->has_clocks ? clocks_create(options->probes) : NULL;
    if (made->clocks && options->child)
        clocks_add_process(made->clocks, options->child);
    TRY(unwinding_create(&options->search, made->clocks, &made->unwinding));
    *captures = TAKE(made);
    return NULL;
}

static void drop_first(struct captures *captures) {
    struct waiting *waiting = captures->first;
    captures->first = waiting->next;
    captures->count--;
    free(waiting->request.stack);
    free(waiting->capture.stack);
    free((char *)waiting->capture.tag.data);
    free(waiting);
}

static void drop_unclaimed_copies(struct captures *captures) {
    MAP_FOREACH (slot, &captures->copies)
        stack_copy_destroy(slot->value);
    map_deinit(&captures->copies);
}

void captures_destroy(struct captures *captures) {
    if (!captures)
        return;
    unwinding_destroy(captures->unwinding);
    clocks_destroy(captures->clocks);
    while (captures->first)
        drop_first(captures);
    drop_unclaimed_copies(captures);
    free(captures);
}

void captures_set_handler(struct captures *captures, enum capture_kind kind,
                          const struct capture_handler *handler) {
    captures->handlers[kind] = *handler;
}

void captures_adopt(struct captures *captures, pid_t pid) {
    unwinding_adopt(captures->unwinding, pid);
}

void captures_set_running(struct captures *captures, bool running) {
    if (captures->clocks)
        clocks_set_running(captures->clocks, running);
}

// ---- The ring ----

static struct stack_copy *copy_numbered(struct captures *captures, uint64_t number) {
    struct stack_copy *copy = map_get(&captures->copies, number);
    if (!copy) {
        copy = NEW(struct stack_copy);
        map_put(&captures->copies, number, copy);
    }
    return copy;
}

static void set_unarrived(struct captures *captures, struct waiting *waiting) {
    captures->unarrived = waiting;
    captures->next_time = waiting ? waiting->capture.event.time : UINT64_MAX;
}

static void add_event(struct captures *captures, const struct capture_event *event) {
    struct stack_copy *copy = map_remove(&captures->copies, event->copy);
    bool is_sample = event->kind == CAPTURE_SAMPLE;
    uint64_t goroutine = copy ? copy->state.goroutine.id : 0;
    if (copy && (!copy->state.copy || unwinding_backlog(captures->unwinding) > MOST_BACKLOG))
        stack_copy_destroy(TAKE(copy));
    // Other events are worth having without their stacks.
    if ((is_sample && !copy) || captures->count >= MOST_WAITING) {
        stack_copy_destroy(copy);
        captures->dropped++;
        return;
    }
    struct waiting *waiting = NEW(struct waiting);
    waiting->capture.event = *event;
    waiting->capture.event.goroutine = goroutine ?: event->goroutine;
    waiting->request = (struct unwind_request){.copy = copy,
                                               .pid = (pid_t)event->pid,
                                               .in_kernel = event->flags & CAPTURE_IN_KERNEL,
                                               .is_sample = is_sample,
                                               .done = !copy};
    *(captures->first ? &captures->last->next : &captures->first) = waiting;
    captures->last = waiting;
    captures->count++;
    if (!captures->unarrived)
        set_unarrived(captures, waiting);
    if (copy)
        unwinding_request(captures->unwinding, &waiting->request);
}

static void add_record(struct captures *captures, struct slice record) {
    const void *data = record.data;
    const struct stack_piece *piece = data;
    const struct register_copy *state = data;
    switch (*(const uint32_t *)data) {
    case CAPTURE_RECORD_MEMORY:
        stack_copy_add(copy_numbered(captures, piece->copy), piece);
        break;
    case CAPTURE_RECORD_REGISTERS:
        copy_numbered(captures, state->copy)->state = *state;
        break;
    case CAPTURE_RECORD_EVENT:
        add_event(captures, data);
        break;
    default:
        unwinding_add_mapping(captures->unwinding, data, record.length);
        break;
    }
}

uint64_t captures_lost(const struct captures *captures) {
    return sampling_counts(captures->probes).lost_captures + captures->dropped;
}

static void account_for_losses(struct captures *captures, uint64_t now) {
    uint64_t lost = captures_lost(captures);
    if (lost != captures->lost_told)
        pipeline_emit(captures->pipeline,
                      (struct event){RECORD_LOST, now, .lost_samples = lost - captures->lost_told},
                      NULL);
    captures->lost_told = lost;
    uint64_t lost_mappings = sampling_counts(captures->probes).lost_mappings;
    if (lost_mappings != captures->lost_mappings)
        unwinding_forget_mappings(captures->unwinding);
    captures->lost_mappings = lost_mappings;
    if (captures->copies.count > MOST_UNCLAIMED_COPIES)
        drop_unclaimed_copies(captures);
}

void captures_read(struct captures *captures, uint64_t now) {
    struct ring *ring = sampling_ring(captures->probes);
    ring_begin(ring);
    for (struct slice record; ring_peek(ring, &record); ring_advance(ring, record))
        add_record(captures, record);
    ring_end(ring);
    account_for_losses(captures, now);
}

// ---- Handing on ----

uint64_t captures_ready_until(const struct captures *captures, uint64_t now) {
    for (const struct waiting *waiting = captures->unarrived; waiting; waiting = waiting->next) {
        const struct capture_event *event = &waiting->capture.event;
        if (event->time <= now && !waiting->request.done &&
            now - event->time < captures->handlers[event->kind].patience)
            return event->time - 1;
    }
    return now;
}

const uint64_t *captures_next_time(const struct captures *captures) {
    return &captures->next_time;
}

static bool has_stack(struct waiting *waiting) {
    if (!waiting->request.done)
        return false;
    if (waiting->request.stack)
        waiting->capture.stack = TAKE(waiting->request.stack);
    return true;
}

static void hand_on_first(struct captures *captures, const struct call *open) {
    struct stack_capture *capture = &captures->first->capture;
    const struct capture_handler *handler = &captures->handlers[capture->event.kind];
    if (handler->unwound)
        handler->unwound(handler->context, capture, open);
    drop_first(captures);
    writer_commit(pipeline_writer(captures->pipeline));
}

static void arrive(struct captures *captures) {
    struct waiting *waiting = captures->unarrived;
    struct stack_capture *capture = &waiting->capture;
    const struct capture_event *event = &capture->event;
    set_unarrived(captures, waiting->next);
    const struct call *open = pairing_call_at(pipeline_pairing(captures->pipeline), event->pid,
                                              event->tid, event->goroutine);
    capture->parent = open ? open->id : 0;
    if (open && open->tag.length)
        capture->tag = (struct slice){mem_copy(open->tag.data, open->tag.length), open->tag.length};
    const struct capture_handler *handler = &captures->handlers[event->kind];
    if (handler->insists && !has_stack(waiting))
        unwinding_finish(captures->unwinding);
    bool is_ready = has_stack(waiting);
    if (handler->arrived)
        handler->arrived(handler->context, capture, open);
    if (is_ready && waiting == captures->first)
        hand_on_first(captures, open);
}

void captures_take(struct captures *captures, uint64_t until) {
    for (;; arrive(captures)) {
        while (captures->first != captures->unarrived && has_stack(captures->first))
            hand_on_first(captures, NULL);
        if (!captures->unarrived || captures->next_time > until)
            return;
    }
}

void captures_wait(struct captures *captures) {
    if (captures->first)
        unwinding_finish(captures->unwinding);
}
