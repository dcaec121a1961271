#include "sinks/stack_text.h"

#include "base/text.h"
#include "query/describe.h"

enum {
    FRAMES_SHOWN = 12,
    NAME_WIDTH = 100,
};

void frame_describe_place(struct buf *out, const struct stack_frame *frame) {
    if (!frame->source && !frame->file)
        return;
    buf_add_text(out, " (");
    describe_source(out, frame->source ?: frame->file, frame->source ? frame->line : 0);
    buf_add_char(out, ')');
}

void frame_describe(struct buf *out, const struct stack_frame *frame) {
    describe_function_name(out, frame->function ?: "?", NAME_WIDTH);
    frame_describe_place(out, frame);
}

void mutex_describe(struct buf *out, const struct mutex_wait *mutex) {
    buf_add_text(out, "mutex ");
    if (mutex->name)
        describe_name(out, mutex->name, NAME_WIDTH);
    else
        buf_add_hex(out, mutex->address);
    buf_printf(out, ", which thread %u.%u %s", mutex->holder_pid, mutex->holder_tid,
               mutex->holder_exited ? "held when it exited" : "holds");
}

void stack_describe(struct buf *out, const struct thread_stack *stack) {
    buf_add_text(out, stack->running ? "running" : "blocked");
    if (stack->syscall)
        buf_printf(out, " in %s", stack->syscall);
    if (stack->mutex) {
        buf_add_text(out, " on ");
        mutex_describe(out, stack->mutex);
    }
    buf_add_char(out, ':');
    for (size_t i = 0; i < stack->frame_count && i < FRAMES_SHOWN; i++) {
        buf_add_text(out, "\n    ");
        frame_describe(out, &stack->frames[i]);
    }
    if (stack->frame_count > FRAMES_SHOWN)
        buf_printf(out, "\n    … %zu more", stack->frame_count - FRAMES_SHOWN);
    else if (stack->cut)
        buf_printf(out, "\n    … the stack is cut: %s", stack->cut);
}

// A frame is a call if its return address lies where the call's did. After a tail call another
// function has that place, so the name must agree too.
void stack_match_calls(struct thread_stack *stack, const struct call *innermost,
                       struct arena *arena) {
    if (!stack->slots)
        return;
    uint64_t *calls = arena_alloc(arena, stack->frame_count * sizeof *calls);
    size_t next = 0;
    for (const struct call *call = innermost; call && next < stack->frame_count;
         call = call->parent) {
        for (size_t i = next; i < stack->frame_count; i++) {
            const struct stack_frame *frame = &stack->frames[i];
            if (stack->slots[i] == call->frame && !frame->inlined && frame->function &&
                text_equal(frame->function, call->function->name)) {
                calls[i] = call->id;
                next = i + 1;
                break;
            }
        }
    }
    stack->calls = calls;
}
