#include "sinks/native_stack.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/invocation.h"
#include "sinks/stack_text.h"

enum {
    CALL_WIDTH = 200,
    LONGEST_CYCLE = 32, // of frames, that counts as a recursion
    FEWEST_ROUNDS = 4,
    MOST_FRAMES = 64, // once recursions are folded
};

// A frame to show, and how many after it are left out.
struct shown_frame {
    size_t index;
    size_t cycle, rounds; // this and the frames before it, `cycle` in all, come `rounds` more times
};

typedef VEC(struct shown_frame) shown_frames;

// How many more times the `cycle` frames from `start` follow.
static size_t count_rounds(const struct thread_stack *stack, size_t start, size_t cycle) {
    size_t end = start + cycle;
    while (end < stack->frame_count && stack->frames[end].pc == stack->frames[end - cycle].pc &&
           stack->frames[end].function == stack->frames[end - cycle].function)
        end++;
    return (end - start) / cycle - 1;
}

static void fold_recursions(const struct thread_stack *stack, shown_frames *shown) {
    for (size_t start = 0; start < stack->frame_count;) {
        size_t cycle = 1;
        while (cycle <= LONGEST_CYCLE && count_rounds(stack, start, cycle) < FEWEST_ROUNDS)
            cycle++;
        size_t rounds = cycle > LONGEST_CYCLE ? 0 : count_rounds(stack, start, cycle);
        cycle = rounds ? cycle : 1;
        for (size_t i = 1; i <= cycle; i++)
            VEC_PUSH(shown, (struct shown_frame){start + i - 1, cycle, i == cycle ? rounds : 0});
        start += cycle * (rounds + 1);
    }
}

static uint64_t call_id_at(const struct thread_stack *stack, size_t index) {
    return stack->calls ? stack->calls[index] : 0;
}

// parse(text="12") (parse.c:40)
static void add_frame_text(const struct native_stack *native, size_t index, struct buf *out) {
    const struct thread_stack *stack = native->signal->stack;
    const struct stack_frame *frame = &stack->frames[index];
    const struct call *call = call_id_at(stack, index) ? native->innermost : NULL;
    while (call && call->id != call_id_at(stack, index))
        call = call->parent;
    if (!call) {
        frame_describe(out, frame);
        return;
    }
    struct event_values values;
    struct shown_arguments arguments = call_arguments(call);
    decode_arguments(native->decoder, arguments.capture, arguments.data, &values);
    struct traced_function function =
        traced_function_of(call->function->name, call->function->signature);
    describe_invocation(out, &(struct invocation){&function, values.args, values.kwargs, call->tag},
                        CALL_WIDTH);
    frame_describe_place(out, frame);
}

void native_stack_add_text(const struct native_stack *native, struct buf *out) {
    const struct process_event *signal = native->signal;
    buf_add_text(out, "\n  its stack");
    if (signal->fault_address)
        buf_printf(out, ", %s at address 0x%" PRIx64,
                   signal->stack_overflow ? "which overflowed" : "with the fault",
                   *signal->fault_address);
    buf_add_char(out, ':');
    AUTO(vec_deinit) shown_frames shown = {0};
    fold_recursions(signal->stack, &shown);
    for (size_t i = 0; i < shown.count && i < MOST_FRAMES; i++) {
        const struct shown_frame *frame = &shown.items[i];
        buf_add_text(out, "\n    ");
        add_frame_text(native, frame->index, out);
        if (frame->rounds && frame->cycle == 1)
            buf_printf(out, "\n    … that frame %s more times", format_count(frame->rounds).text);
        else if (frame->rounds)
            buf_printf(out, "\n    … those %zu frames %s more times", frame->cycle,
                       format_count(frame->rounds).text);
    }
    if (shown.count > MOST_FRAMES)
        buf_printf(out, "\n    … the record has %s",
                   describe_count(signal->stack->frame_count - shown.items[MOST_FRAMES].index,
                                  "more frame")
                       .text);
    if (signal->stack->cut)
        buf_printf(out, "\n    … the stack is cut: %s", signal->stack->cut);
}

static void add_frame_json(const struct native_stack *native, const struct shown_frame *shown,
                           struct buf *out) {
    const struct thread_stack *stack = native->signal->stack;
    const struct stack_frame *frame = &stack->frames[shown->index];
    AUTO_FREE char *source = frame->source ? str_format("%s:%u", frame->source, frame->line) : NULL;
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_u64(out, "frame", shown->index);
    json_put_string(out, "function", frame->function);
    json_put_string(out, "file", frame->file);
    json_put_string(out, "source", source);
    json_add_key(out, "call_id");
    if (call_id_at(stack, shown->index))
        buf_add_u64(out, call_id_at(stack, shown->index));
    else
        buf_add_text(out, "null");
    buf_add_char(out, '}');
}

void native_stack_add_json(const struct native_stack *native, struct buf *out) {
    const struct process_event *signal = native->signal;
    AUTO_FREE char *address =
        signal->fault_address ? str_format("0x%" PRIx64, *signal->fault_address) : NULL;
    json_put_string(out, "address", address);
    json_put_bool(out, "stack_overflow", signal->stack_overflow);
    AUTO(vec_deinit) shown_frames shown = {0};
    fold_recursions(signal->stack, &shown);
    json_add_key(out, "stack");
    buf_add_char(out, '[');
    for (size_t i = 0; i < shown.count && i < MOST_FRAMES; i++)
        add_frame_json(native, &shown.items[i], out);
    buf_add_char(out, ']');
    json_put_string(out, "stack_cut",
                    shown.count > MOST_FRAMES ? "the record has more frames" : signal->stack->cut);
}
