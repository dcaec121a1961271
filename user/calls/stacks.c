#include "calls/stacks.h"

#include "base/order.h"
#include "calls/futures.h"
#include "calls/goroutine_tags.h"
#include "calls/off_cpu.h"

enum {
    LARGEST_KEPT_STORAGE = 16 << 10,
};

static void unlink_call(struct pairing *pairing, struct open_call *open) {
    *(open->older ? &open->older->newer : &pairing->oldest) = open->newer;
    *(open->newer ? &open->newer->older : &pairing->newest) = open->older;
}

static void recycle_call(struct pairing *pairing, struct open_call *open) {
    free(TAKE(open->call.stack));
    if (open->call.poll.future)
        futures_release_poll(&open->call);
    if (open->storage.capacity > LARGEST_KEPT_STORAGE)
        buf_deinit(&open->storage);
    open->older = pairing->spare;
    pairing->spare = open;
}

static void forget_stack(struct pairing *pairing, struct call **stack, const void *unused) {
    (void)unused;
    for (; *stack; *stack = (*stack)->parent) {
        if (pairing->sink.left_open)
            pairing->sink.left_open(pairing->sink.context, *stack);
        unlink_call(pairing, open_call_of(*stack));
        recycle_call(pairing, open_call_of(*stack));
    }
}

struct thread *thread_find(struct pairing *pairing, uint32_t pid, uint32_t tid) {
    struct thread *thread = pairing->last_thread;
    if (!thread || thread->tid != tid)
        thread = map_get(&pairing->threads, tid);
    if (thread && thread->process->pid == pid)
        return pairing->last_thread = thread;
    if (thread)
        thread_forget(pairing, thread);

    struct process *process = map_get(&pairing->processes, pid);
    if (!process)
        return NULL;
    thread = NEW(struct thread);
    thread->process = process;
    thread->tid = tid;
    map_put(&pairing->threads, tid, thread);
    map_put(&process->threads, tid, thread);
    return thread;
}

static void thread_destroy(struct pairing *pairing, struct thread *thread) {
    forget_stack(pairing, &thread->stack, NULL);
    forget_stack(pairing, &thread->signal_stack, NULL);
    map_remove(&pairing->threads, thread->tid);
    pairing->last_thread = NULL;
    buf_deinit(&thread->fragments);
    free(thread->next_stack);
    free(thread);
}

void thread_forget(struct pairing *pairing, struct thread *thread) {
    map_remove(&thread->process->threads, thread->tid);
    thread_destroy(pairing, thread);
}

static void goroutine_destroy(struct goroutine *goroutine) {
    buf_deinit(&goroutine->panic);
    free(goroutine);
}

void process_forget(struct pairing *pairing, struct process *process) {
    process_visit_loose_stacks(pairing, process, forget_stack, NULL);
    MAP_FOREACH (slot, &process->threads)
        thread_destroy(pairing, slot->value);
    MAP_FOREACH (slot, &process->goroutines)
        goroutine_destroy(slot->value);
    MAP_FOREACH (slot, &process->parked)
        free(slot->value);
    goroutine_tags_clear(process);
    futures_forget(process);
    map_deinit(&process->threads);
    map_deinit(&process->goroutines);
    map_deinit(&process->parked);
    map_remove(&pairing->processes, process->pid);
    free(process);
}

// Outside any goroutine, Go code runs on one of its thread's two system stacks.
static uint64_t goroutine_key(const struct call_event *event) {
    uint64_t on_signal_stack = event->flags & EVENT_SIGNAL_STACK ? 1 : 0;
    return event->goroutine ?: 1ULL << 63 | on_signal_stack << 32 | event->tid;
}

struct goroutine *goroutine_find(struct thread *thread, const struct call_event *event) {
    struct goroutine *goroutine = map_get(&thread->process->goroutines, goroutine_key(event));
    if (!goroutine) {
        goroutine = NEW(struct goroutine);
        map_put(&thread->process->goroutines, goroutine_key(event), goroutine);
    }
    return goroutine;
}

void goroutine_release(struct thread *thread, const struct call_event *event) {
    struct goroutine *goroutine = map_get(&thread->process->goroutines, goroutine_key(event));
    if (goroutine && !goroutine->stack && !goroutine->panic.length)
        goroutine_destroy(map_remove(&thread->process->goroutines, goroutine_key(event)));
}

static struct slice inherited_tag(const struct pairing *pairing, const struct call *call) {
    if (call->poll.future && call->poll.future->tag.length)
        return call->poll.future->tag;
    return call->parent ? call->parent->tag
                        : goroutine_inherited_tag(pairing, call->pid, call->goroutine);
}

// Copies the hit's data, which is contiguous, into the call's storage. The call's tag follows it:
// its own if it has one, otherwise that of its future, its parent or its goroutine.
static void store_values(struct pairing *pairing, struct open_call *open, const struct hit *hit) {
    const struct hit_data *hit_data = &hit->hit_data;
    const char *start = (const char *)hit_data->registers;
    size_t size = hit_data->chunks.data + hit_data->chunks.length - start;
    struct buf *storage = &open->storage;
    storage->length = 0;
    buf_reserve(storage, size);
    buf_add(storage, start, size);

    struct call *call = &open->call;
    if (!decode_tag(pairing->decoder, hit->site->capture, hit_data, storage)) {
        struct slice above = inherited_tag(pairing, call);
        buf_add(storage, above.data, above.length);
    }
    call->tag = (struct slice){storage->data + size, storage->length - size};
    call->arguments = hit_data_moved(hit_data, storage->data);
}

struct call *stack_push(struct pairing *pairing, struct call **stack, const struct hit *hit) {
    struct open_call *open = pairing->spare ?: NEW(struct open_call);
    pairing->spare = open->older;
    open->call = (struct call){
        .id = ++pairing->call_count,
        .function = hit->site->function,
        .parent = *stack,
        .time = hit->event->time,
        .frame = hit->event->frame,
        .goroutine = hit->event->goroutine,
        .pid = hit->event->pid,
        .tid = hit->event->tid,
        .cpu = hit->event->cpu,
    };
    open->last_raise = 0;
    if (hit->event->flags & EVENT_STACK_SENT) {
        struct thread *thread = map_get(&pairing->threads, hit->event->tid);
        open->call.stack = TAKE(thread->next_stack);
    }
    off_cpu_begin(&open->call, pairing->off_cpu);
    bool begins_future =
        open->call.function->coroutine.part && futures_begin_poll(pairing, &open->call, hit);
    store_values(pairing, open, hit);
    if (begins_future)
        futures_take_arguments(&open->call);

    open->older = pairing->newest;
    open->newer = NULL;
    *(pairing->newest ? &pairing->newest->newer : &pairing->oldest) = open;
    pairing->newest = open;
    pairing->in_flight++;
    *stack = &open->call;
    pairing->sink.began(pairing->sink.context, &open->call);
    return &open->call;
}

void stack_pop(struct pairing *pairing, struct call **stack, const struct call_end *end) {
    struct open_call *open = open_call_of(*stack);
    *stack = open->call.parent;
    unlink_call(pairing, open);
    pairing->in_flight--;
    off_cpu_end(&open->call, end, pairing->off_cpu);
    if (open->call.poll.future)
        futures_end_poll(pairing, &open->call, end);
    pairing->sink.ended(pairing->sink.context, &open->call, end);
    recycle_call(pairing, open);
}

void stack_pop_below(struct pairing *pairing, struct call **stack, uint64_t frame,
                     const struct call_end *end) {
    while (*stack && (*stack)->frame < frame)
        stack_pop(pairing, stack, end);
}

struct parked_stack *parked_near(const struct process *process, uint64_t pointer) {
    struct parked_stack *nearest = NULL;
    uint64_t least = PARK_TOLERANCE + 1;
    for (int step = -1; step <= 1; step++) {
        struct parked_stack *parked = map_get(&process->parked, pointer / PARK_TOLERANCE + step);
        uint64_t distance =
            parked ? MAX(parked->pointer, pointer) - MIN(parked->pointer, pointer) : UINT64_MAX;
        if (distance < least) {
            nearest = parked;
            least = distance;
        }
    }
    return nearest;
}

static struct call *unpark(struct process *process, struct parked_stack *parked) {
    struct call *stack = parked->stack;
    process->parked_with_calls -= stack != NULL;
    free(map_remove(&process->parked, parked->pointer / PARK_TOLERANCE));
    return stack;
}

void parked_abandon(struct pairing *pairing, struct process *process, struct parked_stack *parked,
                    uint64_t time) {
    struct call *stack = unpark(process, parked);
    struct call_end end = end_unseen("abandoned", time);
    stack_pop_below(pairing, &stack, UINT64_MAX, &end);
}

static void park(struct pairing *pairing, struct thread *thread, uint64_t pointer, uint64_t time) {
    struct process *process = thread->process;
    // A stack that was left here before was never resumed: its memory has been used again.
    for (struct parked_stack *stale; (stale = parked_near(process, pointer));)
        parked_abandon(pairing, process, stale, time);
    struct parked_stack *parked = NEW(struct parked_stack);
    *parked = (struct parked_stack){
        .stack = TAKE(thread->stack), .pointer = pointer, .time = time, .top = thread->top};
    process->parked_with_calls += parked->stack != NULL;
    map_put(&process->parked, pointer / PARK_TOLERANCE, parked);
}

void stack_switch(struct pairing *pairing, struct thread *thread, uint64_t pointer,
                  struct parked_stack *to, uint64_t time) {
    struct stack_top top = to ? to->top : (struct stack_top){0};
    // Taken out first, or parking nearby would find it stale.
    struct call *resumed = to ? unpark(thread->process, to) : NULL;
    off_cpu_switch(thread->stack, pairing->off_cpu);
    off_cpu_switch(resumed, pairing->off_cpu);
    if (pointer)
        park(pairing, thread, pointer, time);
    thread->stack = resumed;
    thread->top = top;
}

void process_visit_loose_stacks(struct pairing *pairing, struct process *process,
                                stack_visitor *visit, const void *argument) {
    process->parked_with_calls = 0;
    MAP_FOREACH (slot, &process->parked) {
        struct parked_stack *parked = slot->value;
        visit(pairing, &parked->stack, argument);
        process->parked_with_calls += parked->stack != NULL;
    }
    AUTO(vec_deinit) VEC(uint64_t) idle = {0};
    MAP_FOREACH (slot, &process->goroutines) {
        struct goroutine *goroutine = slot->value;
        visit(pairing, &goroutine->stack, argument);
        if (!goroutine->stack)
            VEC_PUSH(&idle, slot->key);
    }
    VEC_FOREACH (key, &idle)
        goroutine_destroy(map_remove(&process->goroutines, *key));
}

void process_visit_stacks(struct pairing *pairing, struct process *process, stack_visitor *visit,
                          const void *argument) {
    MAP_FOREACH (slot, &process->threads) {
        struct thread *thread = slot->value;
        visit(pairing, &thread->signal_stack, argument);
        visit(pairing, &thread->stack, argument);
    }
    process_visit_loose_stacks(pairing, process, visit, argument);
}
