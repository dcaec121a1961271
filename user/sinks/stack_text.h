// A blocked thread's stack, in a record's line and for people.
#pragma once

#include "base/buf.h"
#include "target/stack.h"

// Appends the keys `syscall` and `frames`.
void stack_put_json(struct buf *out, const struct thread_stack *stack);
// "blocked in futex:", and a line for each frame.
void stack_describe(struct buf *out, const struct thread_stack *stack);
