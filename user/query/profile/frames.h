// What the names in a stack tell, and stacks as one line of text.
#pragma once

#include "query/model.h"

// Whether it has a made-up name in brackets, such as "[kernel]" or "[libz.so.1]".
static inline bool function_is_placeholder(const struct traced_function *function) {
    return function->name[0] == '[';
}

// Whether it belongs to the C library or to a language's runtime or standard library.
bool function_is_runtime(const struct traced_function *function);
// Whether a function of that name takes a lock. A thread with nothing to do also waits in a futex,
// but for a condition or a queue.
bool name_takes_lock(const char *name);

// These take NULL, which is a stack with no frames.
bool stack_takes_lock(const struct traced_stack *stack);
// From the first frame that is neither the kernel nor the tracer's probes.
const struct traced_stack *stack_in_program(const struct traced_stack *stack);
// The innermost frame that is the program's own and that can be traced, or NULL.
const struct traced_function *stack_suspect(const struct traced_stack *stack);

// "take (bank.c:12)"
void describe_frame(struct buf *out, const struct traced_frame *frame, size_t name_width);
// "pthread_mutex_lock < take (bank.c:12) < transfer": the runtime's function that the program
// called, and the first few of the program's own that have names.
void stack_describe_place(struct buf *out, const struct traced_stack *stack, bool with_source);
