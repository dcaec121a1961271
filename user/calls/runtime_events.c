#include "calls/runtime_events.h"

#include <xxhash.h>

#include "decode/thrown.h"

static const char thread_exit[] = "thread exit";

static void switch_stack(struct pairing *pairing, struct thread *thread,
                         const struct call_event *event) {
    stack_switch(pairing, thread, event->frame, parked_near(thread->process, event->target),
                 event->time);
}

// Ends the calls that a jump up the stack passes over. The alternate signal stack can lie anywhere,
// so its addresses are never compared with the interrupted stack's.
static void unwind(struct pairing *pairing, struct thread *thread, const struct call_event *event,
                   struct slice cause) {
    struct call_end end = end_raised(cause, event->time);
    if (event->flags & EVENT_TARGET_ON_SIGNAL_STACK) {
        stack_pop_below(pairing, &thread->signal_stack, event->target, &end);
    } else {
        stack_pop_below(pairing, &thread->signal_stack, UINT64_MAX, &end);
        stack_pop_below(pairing, &thread->stack, event->target, &end);
    }
}

// Some fiber libraries switch with longjmp. Such a jump goes down, or to a parked stack.
static void long_jump(struct pairing *pairing, struct thread *thread,
                      const struct call_event *event) {
    if (!(event->flags & EVENT_SIGNAL_STACK) &&
        (event->target < event->frame || parked_near(thread->process, event->target)))
        switch_stack(pairing, thread, event);
    else
        unwind(pairing, thread, event, slice_of(thread->exiting ? thread_exit : "longjmp"));
}

static void report(struct pairing *pairing, const struct call_event *event, struct buf *cause,
                   bool fatal, const struct call *innermost) {
    pairing->sink.failed(pairing->sink.context, buf_text(cause), fatal, event->pid, event->tid,
                         innermost);
}

// An exception lands once for each frame that cleans up, and is one failure all the way.
static void land(struct pairing *pairing, struct thread *thread, const struct hit *hit) {
    const struct call_event *event = hit->event;
    struct call **stack =
        event->flags & EVENT_TARGET_ON_SIGNAL_STACK ? &thread->signal_stack : &thread->stack;
    bool leaves_call = *stack && (*stack)->frame < event->target;
    if (!leaves_call && !thread->signal_stack)
        return;
    struct buf *text = &pairing->scratch;
    text->length = 0;
    uint64_t exception = thrown_describe(hit->site, &hit->hit_data, text);
    if (!text->length) {
        unwind(pairing, thread, event, slice_of(thread_exit));
        return;
    }
    uint64_t identity = XXH3_64bits_withSeed(text->data, text->length, exception) | 1;
    if (leaves_call && open_call_of(*stack)->last_raise != identity)
        report(pairing, event, text, false, *stack);
    unwind(pairing, thread, event, buf_slice(text));
    if (*stack)
        open_call_of(*stack)->last_raise = identity;
}

static void apply_to_goroutine(struct pairing *pairing, struct goroutine *goroutine,
                               const struct hit *hit) {
    const struct call_event *event = hit->event;
    struct buf *panic = &goroutine->panic;
    if (hit->site->kind == SITE_KIND_GO_PANIC) {
        panic->length = 0;
        thrown_describe(hit->site, &hit->hit_data, panic);
        return;
    }
    if (!panic->length)
        buf_add_text(panic, "panic");
    if (hit->site->kind == SITE_KIND_GO_FATAL) {
        report(pairing, event, panic, true, goroutine->stack);
    } else if (hit->site->kind == SITE_KIND_GO_EXIT) {
        struct call_end end = end_raised(slice_of(thread_exit), event->time);
        stack_pop_below(pairing, &goroutine->stack, UINT64_MAX, &end);
    } else if (goroutine->stack && goroutine->stack->frame < event->frame) {
        report(pairing, event, panic, false, goroutine->stack);
        struct call_end end = end_raised(buf_slice(panic), event->time);
        stack_pop_below(pairing, &goroutine->stack, event->frame, &end);
    }
    panic->length = 0;
}

void hook_apply(struct pairing *pairing, struct thread *thread, const struct hit *hit) {
    switch (hit->site->kind) {
    case SITE_KIND_SWITCH:
        switch_stack(pairing, thread, hit->event);
        break;
    case SITE_KIND_LONGJMP:
        long_jump(pairing, thread, hit->event);
        break;
    case SITE_KIND_UNWIND:
        land(pairing, thread, hit);
        break;
    case SITE_KIND_THREAD_EXIT:
        thread->exiting = true;
        break;
    default:
        apply_to_goroutine(pairing, goroutine_find(thread, hit->event), hit);
        goroutine_release(thread, hit->event);
        break;
    }
}
