#include "sinks/stack_text.h"

#include "base/json.h"
#include "base/text.h"

enum {
    FRAMES_SHOWN = 12
};

void stack_put_json(struct buf *out, const struct thread_stack *stack) {
    if (stack->syscall)
        json_put_string(out, "syscall", stack->syscall);
    json_add_key(out, "frames");
    buf_add_char(out, '[');
    for (const struct stack_frame *frame = stack->frames;
         frame < stack->frames + stack->frame_count; frame++) {
        json_add_comma(out);
        buf_add_text(out, "{\"pc\":\"");
        buf_add_hex(out, frame->pc);
        buf_add_char(out, '"');
        if (frame->function)
            json_put_string(out, "fn", frame->function);
        if (frame->file)
            json_put_string(out, "file", frame->file);
        if (frame->source) {
            json_put_string(out, "src", frame->source);
            json_put_u64(out, "line", frame->line);
        }
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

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
