// A blocked thread's stack, for people.
#pragma once

#include "base/buf.h"
#include "format/stack.h"

// "blocked in futex:", and a line for each frame.
void stack_describe(struct buf *out, const struct thread_stack *stack);
