#include "sinks/stack_text.h"

#include "base/text.h"

enum {
    FRAMES_SHOWN = 12
};

void stack_describe(struct buf *out, const struct thread_stack *stack) {
    buf_printf(out, "blocked%s%s:", stack->syscall ? " in " : "", stack->syscall ?: "");
    for (size_t i = 0; i < stack->frame_count && i < FRAMES_SHOWN; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        buf_add_text(out, "\n    ");
        text_add_printable(out, slice_of(frame->function ?: "?"));
        if (frame->source)
            buf_printf(out, " (%s:%u)", basename(frame->source), frame->line);
        else if (frame->file)
            buf_printf(out, " (%s)", basename(frame->file));
    }
    if (stack->frame_count > FRAMES_SHOWN)
        buf_printf(out, "\n    … %zu more", stack->frame_count - FRAMES_SHOWN);
}
