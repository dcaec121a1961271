// Walks the stack of a thread that may have been caught in the middle of a probe: in its trap, at a
// stepped copy of an instruction, or in the trampoline of a uretprobe.
#pragma once

#include "target/unwind/walk.h"

// As stack_walk_from(), with the registers and pending uretprobes of the copy. Returns true if the
// thread was working for a probe.
bool stack_walk_copy(struct stack_walk *walk, const struct register_copy *copy, bool in_kernel);
// The same for a thread of which only the registers and `walk->thread` are known.
void stack_walk_interrupted(struct stack_walk *walk, struct frame frame);
