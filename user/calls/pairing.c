#include "calls/pairing.h"

#include "base/order.h"
#include "calls/futures.h"
#include "calls/goroutine_tags.h"
#include "calls/runtime_events.h"

struct pairing *pairing_create(const struct pairing_sink *sink, struct decoder *decoder) {
    struct pairing *pairing = NEW(struct pairing);
    pairing->sink = *sink;
    pairing->decoder = decoder;
    return pairing;
}

void pairing_destroy(struct pairing *pairing) {
    if (!pairing)
        return;
    while (pairing->processes.count)
        process_forget(pairing, map_next(&pairing->processes, NULL)->value);
    for (struct open_call *open = pairing->spare, *next; open; open = next) {
        next = open->older;
        buf_deinit(&open->storage);
        free(open);
    }
    map_deinit(&pairing->processes);
    map_deinit(&pairing->threads);
    buf_deinit(&pairing->scratch);
    free(pairing);
}

void pairing_set_process(struct pairing *pairing, uint32_t pid, struct process_facts facts,
                         uint64_t time) {
    struct process *process = map_get(&pairing->processes, pid);
    if (!process) {
        process = NEW(struct process);
        process->pid = pid;
        process->facts = facts;
        map_put(&pairing->processes, pid, process);
    }
    if (facts.hazards != process->facts.hazards) {
        process->earlier_hazards = process->facts.hazards;
        process->hazards_since = time;
    }
    process->facts = facts;
}

static bool exits_by_uretprobe(const struct process *process, const struct function_plan *function,
                               uint64_t time) {
    return function_uses_uretprobe(function, time < process->hazards_since
                                                 ? process->earlier_hazards
                                                 : process->facts.hazards);
}

static bool is_called_by_program(const struct process *process, const struct call *innermost,
                                 const struct call_event *event) {
    // After a tail call from a function with a uretprobe, the return address is the trampoline's.
    if (innermost && innermost->frame == event->frame)
        return !innermost->function->program_calls_only;
    return event->target >= process->facts.program.start &&
           event->target < process->facts.program.end;
}

// Clears the stack of calls that an entry at or above their frames shows to be over.
static void end_finished_calls(struct pairing *pairing, struct thread *thread, struct call **stack,
                               const struct call_event *event) {
    if (stack == &thread->stack && event->frame - (*stack)->frame > OTHER_STACK_DISTANCE) {
        stack_switch(pairing, thread, (*stack)->frame, NULL, event->time);
        return;
    }
    struct call_end end = end_unseen("unwound", event->time);
    stack_pop_below(pairing, stack, event->frame, &end);
    // A call with the same frame is over too, unless it has a uretprobe: then it has made a tail
    // call, and will return when its callee does.
    while (*stack && (*stack)->frame == event->frame &&
           !exits_by_uretprobe(thread->process, (*stack)->function, (*stack)->time))
        stack_pop(pairing, stack, &end);
}

// With --under, the kernel also sends what may or may not be beneath a recorded call.
static bool is_outside_roots(const struct thread *thread, struct call *const *stack,
                             const struct hit *hit) {
    return hit->site->filter.flags & FILTER_BENEATH && !*stack &&
           !(hit->event->flags & EVENT_INHERITS_ROOT) &&
           !(stack == &thread->signal_stack && thread->stack);
}

static void enter(struct pairing *pairing, struct thread *thread, struct call **stack,
                  const struct hit *hit) {
    const struct call_event *event = hit->event;
    const struct function_plan *function = hit->site->function;
    if (function->program_calls_only && !is_called_by_program(thread->process, *stack, event))
        return;
    if (*stack && (*stack)->frame <= event->frame) {
        // The BPF program drops an entry that a loop jumps back to, but it keeps track by thread,
        // and a goroutine can change threads between the jump and the entry.
        if (hit->site->spec.flags & SITE_LOOP_HEAD && (*stack)->frame == event->frame &&
            (*stack)->function == function)
            return;
        end_finished_calls(pairing, thread, stack, event);
    }
    if (is_outside_roots(thread, stack, hit))
        return;
    stack_push(pairing, stack, hit);
    if (event->flags & EVENT_TOO_DEEP &&
        exits_by_uretprobe(thread->process, function, event->time)) {
        struct call_end end = end_unseen("too deep", event->time);
        stack_pop(pairing, stack, &end);
    }
}

static struct call *find_call(struct call *stack, const struct hit *hit) {
    for (; stack && stack->frame <= hit->event->frame; stack = stack->parent)
        if (stack->frame == hit->event->frame && stack->function == hit->site->function)
            return stack;
    return NULL;
}

// An exit from a parked stack shows that the thread has moved there unseen.
static struct call *follow_to_parked(struct pairing *pairing, struct thread *thread,
                                     const struct hit *hit) {
    MAP_FOREACH (slot, &thread->process->parked) {
        struct parked_stack *parked = slot->value;
        struct call *call = find_call(parked->stack, hit);
        if (call && parked->time <= thread->process->last_loss) {
            // The exit may be that of a lost call, on a later fiber in the same memory.
            struct call_end end = end_unseen("lost", hit->event->time);
            stack_pop_below(pairing, &parked->stack, UINT64_MAX, &end);
            thread->process->parked_with_calls--;
        } else if (call) {
            stack_switch(pairing, thread, thread->stack ? thread->stack->frame : 0, parked,
                         hit->event->time);
            return call;
        }
    }
    return NULL;
}

static bool stays_in_function(const struct hit *hit) {
    const struct function *function = hit->site->function->function;
    uint64_t target = hit->site->address + hit->event->target;
    for (size_t i = 0; i < function->range_count; i++)
        if (target >= function->ranges[i].start && target < function->ranges[i].end)
            return target != function->address;
    return false;
}

static void leave(struct pairing *pairing, struct thread *thread, struct call **stack,
                  const struct hit *hit) {
    enum site_kind kind = hit->site->kind;
    if (hit->event->flags & EVENT_WILL_FAULT ||
        (kind == SITE_KIND_INDIRECT_JUMP && stays_in_function(hit)))
        return;
    struct call *call = find_call(*stack, hit);
    if (!call && stack == &thread->stack && thread->process->parked_with_calls)
        call = follow_to_parked(pairing, thread, hit);
    if (!call)
        return;

    uint64_t time = hit->event->time, frame = call->frame;
    while (*stack != call) {
        struct call_end skipped = end_unseen("unwound", time);
        stack_pop(pairing, stack, &skipped);
    }
    struct call_end tail = end_unseen("tail call", time);
    tail.is_exact = true;
    struct call_end returned = {ENDING_RETURNED, time, hit->site->capture,
                                .hit_data = &hit->hit_data, .frees_frame = hit->site->frees_frame};
    // A coroutine's resumption has no result that a jump could hide.
    bool returns = kind == SITE_KIND_URETPROBE || kind == SITE_KIND_RETURN ||
                   (call->poll.future && hit->site->capture);
    stack_pop(pairing, stack, returns ? &returned : &tail);
    // A call that made a tail call to this one waits for its uretprobe. If that has been removed
    // since, nothing else will end it.
    while (*stack && (*stack)->frame == frame &&
           !exits_by_uretprobe(thread->process, (*stack)->function, time))
        stack_pop(pairing, stack, &tail);
}

static void apply_hit(struct pairing *pairing, struct thread *thread, const struct hit *hit) {
    const struct site *site = hit->site;
    if (!site->function && site->kind != SITE_KIND_MARK) {
        runtime_event_apply(pairing, thread, hit);
        return;
    }
    struct call **stack = site->go ? &goroutine_find(thread, hit->event)->stack
                          : hit->event->flags & EVENT_SIGNAL_STACK ? &thread->signal_stack
                                                                   : &thread->stack;
    if (site->kind == SITE_KIND_ENTRY)
        enter(pairing, thread, stack, hit);
    else if (site->coroutine_name)
        futures_add_frame(pairing, thread->process, hit, *stack);
    else if (site->kind != SITE_KIND_MARK)
        leave(pairing, thread, stack, hit);
    else if (!is_outside_roots(thread, stack, hit))
        pairing->sink.marked(pairing->sink.context, hit, *stack);
    if (site->go)
        goroutine_release(thread, hit->event);
}

static struct hit_data hit_data_of(const struct call_event *event, const struct site *site,
                                   struct slice payload) {
    size_t registers = site->spec.register_count * sizeof(__u64);
    size_t fixed =
        registers + (site->spec.flags & SITE_VECTORS ? sizeof(struct vector_registers) : 0);
    if (event->flags & EVENT_OFF_CPU_TIME)
        fixed += sizeof(struct off_cpu_time);
    return (struct hit_data){
        .registers = (const __u64 *)payload.data,
        .vectors =
            event->flags & EVENT_VECTORS_READ ? (const void *)(payload.data + registers) : NULL,
        .chunks = {payload.data + fixed, payload.length - fixed},
    };
}

void pairing_add_event(struct pairing *pairing, const struct call_event *event, size_t size,
                       const struct site *site) {
    struct slice payload = {(const char *)(event + 1), size - sizeof *event};
    if (event->flags & EVENT_LOSS) {
        pairing_add_loss(pairing, event->tid, (const struct loss *)payload.data);
        return;
    }
    struct thread *thread = thread_find(pairing, event->pid, event->tid);
    if (!thread)
        return;
    struct buf *fragments = &thread->fragments;
    if (!(event->flags & EVENT_CONTINUES))
        fragments->length = 0;
    else if (!fragments->length)
        return;
    if (event->flags & (EVENT_MORE | EVENT_CONTINUES)) {
        buf_add(fragments, payload.data, payload.length);
        payload = buf_slice(fragments);
    }
    if (event->flags & EVENT_MORE)
        return;
    struct hit hit = {event, site, hit_data_of(event, site, payload)};
    if (event->flags & EVENT_OFF_CPU_TIME)
        pairing->off_cpu = (const struct off_cpu_time *)hit.hit_data.chunks.data - 1;
    apply_hit(pairing, thread, &hit);
    pairing->off_cpu = NULL;
    if (event->flags & EVENT_CONTINUES)
        buf_deinit(fragments);
}

void pairing_set_next_stack(struct pairing *pairing, uint32_t pid, uint32_t tid,
                            struct numbered_stack *stack) {
    struct thread *thread = thread_find(pairing, pid, tid);
    free(thread ? thread->next_stack : stack);
    if (thread)
        thread->next_stack = stack;
}

// Ends the outermost call whose frame the loss touched, and all within it.
static void end_lost_calls(struct pairing *pairing, struct call **stack, const void *argument) {
    const struct loss *loss = argument;
    const struct call *outermost = NULL;
    for (const struct call *call = *stack; call && call->frame <= loss->highest_frame;
         call = call->parent)
        if (call->frame >= loss->lowest_frame)
            outermost = call;
    struct call_end end = end_unseen("lost", loss->time);
    if (outermost)
        stack_pop_below(pairing, stack, outermost->frame + 1, &end);
}

void pairing_add_loss(struct pairing *pairing, uint32_t tid, const struct loss *loss) {
    struct thread *thread = thread_find(pairing, loss->pid, tid);
    if (!thread || loss->total <= thread->losses_seen)
        return;
    pairing->sink.lost(pairing->sink.context, loss->pid, tid, loss->total - thread->losses_seen,
                       loss->time);
    thread->losses_seen = loss->total;
    thread->process->last_loss = MAX(thread->process->last_loss, loss->time);
    futures_forget(thread->process);
    struct loss own = *loss;
    own.lowest_frame = 0;
    end_lost_calls(pairing, &thread->signal_stack, loss);
    end_lost_calls(pairing, &thread->stack, &own);
    process_visit_loose_stacks(pairing, thread->process, end_lost_calls, loss);
    // A lost switch counts as touching every frame.
    if (loss->lowest_frame == 0 && loss->highest_frame == UINT64_MAX) {
        thread->top = (struct stack_top){0};
        MAP_FOREACH (slot, &thread->process->parked)
            ((struct parked_stack *)slot->value)->doubtful = true;
    }
}

void pairing_end_thread(struct pairing *pairing, uint32_t tid, bool alone, uint64_t time) {
    struct thread *thread = map_get(&pairing->threads, tid);
    if (!thread || !alone)
        return;
    struct call_end end = end_raised(slice_of("thread exit"), time);
    stack_pop_below(pairing, &thread->signal_stack, UINT64_MAX, &end);
    stack_pop_below(pairing, &thread->stack, UINT64_MAX, &end);
    thread_forget(pairing, thread);
}

// Which calls to end, wherever they are in their stacks.
struct sweep {
    call_test *test;
    const void *argument;
    struct call_end end;
};

static void sweep_stack(struct pairing *pairing, struct call **stack, const void *argument) {
    const struct sweep *sweep = argument;
    while (*stack) {
        if (!sweep->test || sweep->test(*stack, sweep->argument))
            stack_pop(pairing, stack, &sweep->end);
        else
            stack = &(*stack)->parent;
    }
}

static bool began_by(const struct call *call, const void *time) {
    return call->time <= *(const uint64_t *)time;
}

void pairing_exec(struct pairing *pairing, uint32_t pid, uint64_t time) {
    struct process *process = map_get(&pairing->processes, pid);
    if (!process)
        return;
    process_visit_stacks(pairing, process, sweep_stack,
                         &(struct sweep){began_by, &time, end_unseen("exec", time)});
    goroutine_tags_clear(process);
    futures_forget(process);
    AUTO(vec_deinit) VEC(struct thread *) gone = {0};
    MAP_FOREACH (slot, &process->threads)
        if (slot->key != pid)
            VEC_PUSH(&gone, slot->value);
    // A thread other than the leader that calls exec leaves its old id with no exit event. Its
    // losses may be reported again under that id, so a thread that has had any is kept.
    VEC_FOREACH (thread, &gone)
        if (!(*thread)->stack && !(*thread)->losses_seen)
            thread_forget(pairing, *thread);
}

void pairing_end_process(struct pairing *pairing, uint32_t pid) {
    struct process *process = map_get(&pairing->processes, pid);
    if (process)
        process_forget(pairing, process);
}

void pairing_abandon(struct pairing *pairing, call_test *test, const void *argument,
                     const char *why, uint64_t time) {
    MAP_FOREACH (slot, &pairing->processes) {
        process_visit_stacks(pairing, slot->value, sweep_stack,
                             &(struct sweep){test, argument, end_unseen(why, time)});
        if (!test)
            futures_forget(slot->value);
    }
}

void pairing_add_gap(struct pairing *pairing, uint32_t pid) {
    struct process *process = map_get(&pairing->processes, pid);
    if (process)
        futures_forget(process);
}

static const struct call *innermost_of(const struct thread *thread) {
    return !thread ? NULL : thread->stack ?: thread->signal_stack;
}

const struct call *pairing_innermost(struct pairing *pairing, uint32_t pid, uint32_t *tid) {
    if (*tid)
        return innermost_of(map_get(&pairing->threads, *tid));
    const struct call *call = innermost_of(map_get(&pairing->threads, pid));
    // If the main thread has no open call, take the process's newest, which must be the innermost
    // of its stack.
    for (const struct open_call *open = pairing->newest; open && !call; open = open->older)
        if (open->call.pid == pid)
            call = &open->call;
    *tid = call ? call->tid : pid;
    return call;
}

static const struct call *later_of(const struct call *a, const struct call *b) {
    return !a || (b && b->id > a->id) ? b : a;
}

const struct call *pairing_call_at(struct pairing *pairing, uint32_t pid, uint32_t tid,
                                   uint64_t goroutine) {
    const struct thread *thread = map_get(&pairing->threads, tid);
    const struct process *process = goroutine ? map_get(&pairing->processes, pid) : NULL;
    const struct goroutine *running = process ? map_get(&process->goroutines, goroutine) : NULL;
    return later_of(running ? running->stack : NULL,
                    thread ? later_of(thread->stack, thread->signal_stack) : NULL);
}

bool pairing_is_on_thread(struct pairing *pairing, const struct call *call) {
    const struct call *other = innermost_of(map_get(&pairing->threads, call->tid));
    while (other && other != call)
        other = other->parent;
    return other;
}

const struct call *pairing_next_open(const struct pairing *pairing, const struct call *previous) {
    const struct open_call *next = previous ? open_call_of(previous)->newer : pairing->oldest;
    return next ? &next->call : NULL;
}

uint64_t pairing_call_count(const struct pairing *pairing) {
    return pairing->call_count;
}

uint64_t pairing_in_flight(const struct pairing *pairing) {
    return pairing->in_flight;
}
