// Calls and jumps that a compiler adds of its own accord, and that keep no calling convention.
#pragma once

#include "arch/arch.h"
#include "elf/object.h"

// Whether it calls a profiler's hook or a stack probe, which leave every argument where it is.
bool is_transparent_call(struct object *object, const struct instruction *instruction);
// Whether it is a `ret`, or the jump to a thunk that stands for one with -mfunction-return.
bool is_return(struct object *object, const struct instruction *instruction);
