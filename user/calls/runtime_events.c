#include "calls/runtime_events.h"

#include <xxhash.h>

#include "calls/goroutine_tags.h"
#include "decode/thrown.h"

static const char thread_exit[] = "thread exit";

static void switch_stack(struct pairing *pairing, struct thread *thread,
                         const struct call_event *event) {
    stack_switch(pairing, thread, event->frame, parked_near(thread->process, event->target),
                 event->time);
    if (event->target >= thread->top.pointer)
        thread->top = (struct stack_top){event->target, event->time};
    // Calls below the new stack pointer are over: a new fiber may have begun where an old one was
    // left. The switching function's own return address lies just below it.
    struct call_end end = end_unseen("unwound", event->time);
    if (event->target > sizeof event->frame)
        stack_pop_below(pairing, &thread->stack, event->target - sizeof event->frame, &end);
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

// A jump up to a doubtful stack either switches to it or, if the thread is on it already, unwinds
// it. So the calls below the target may or may not be over.
static void jump_to_doubtful(struct pairing *pairing, struct thread *thread,
                             const struct call_event *event, struct parked_stack *parked) {
    struct call_end end = end_unseen("lost", event->time);
    stack_pop_below(pairing, &thread->stack, event->target, &end);
    thread->process->last_loss = event->time;
    parked_abandon(pairing, thread->process, parked, event->time); // the loss left it no calls
    bool is_same_stack = thread->stack || event->target - event->frame <= PARK_TOLERANCE;
    if (!is_same_stack && event->frame) {
        stack_switch(pairing, thread, event->frame, NULL, event->time);
        parked_near(thread->process, event->frame)->doubtful = true;
    }
}

// Some fiber libraries switch with longjmp. Such a jump goes down, or to a parked stack.
static void long_jump(struct pairing *pairing, struct thread *thread,
                      const struct call_event *event) {
    struct parked_stack *parked = parked_near(thread->process, event->target);
    bool may_switch = !(event->flags & EVENT_SIGNAL_STACK),
         goes_down = event->target < event->frame;
    if (may_switch && parked && !goes_down && event->target <= thread->top.pointer &&
        parked->time < thread->top.time) {
        // That was an earlier fiber, in the memory that this one runs on.
        parked_abandon(pairing, thread->process, TAKE(parked), event->time);
    }
    if (may_switch && parked && parked->doubtful && !goes_down)
        jump_to_doubtful(pairing, thread, event, parked);
    else if (may_switch && (parked || goes_down))
        switch_stack(pairing, thread, event);
    else
        unwind(pairing, thread, event, slice_of(thread->exiting ? thread_exit : "longjmp"));
}

static void report(struct pairing *pairing, const struct call_event *event, struct buf *cause,
                   bool fatal, const struct call *innermost) {
    pairing->sink.failed(pairing->sink.context, buf_text(cause), fatal, event->pid, event->tid,
                         innermost);
}

// The unwinder jumps to a landing pad in each frame that has clean-up code. All those jumps belong
// to one exception, which is reported as a failure only once.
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

void runtime_event_apply(struct pairing *pairing, struct thread *thread, const struct hit *hit) {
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
    case SITE_KIND_GO_START:
        goroutine_tags_pass(pairing, hit->event);
        break;
    default:
        apply_to_goroutine(pairing, goroutine_find(thread, hit->event), hit);
        goroutine_release(thread, hit->event);
        break;
    }
}
