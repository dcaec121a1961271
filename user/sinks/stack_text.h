// A thread's stack, for people, and which of its frames are traced calls.
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "calls/call.h"
#include "format/stack.h"

// "blocked in futex:" or "running:", and a line for each frame.
void stack_describe(struct buf *out, const struct thread_stack *stack);
// "parse (parse.c:12)"
void frame_describe(struct buf *out, const struct stack_frame *frame);
// The part after the name, if there is one.
void frame_describe_place(struct buf *out, const struct stack_frame *frame);
// "mutex table_lock, which thread 4242.4243 holds"
void mutex_describe(struct buf *out, const struct mutex_wait *mutex);

// Fills in `stack->calls`, from the thread's innermost open call and its callers.
void stack_match_calls(struct thread_stack *stack, const struct call *innermost,
                       struct arena *arena);
