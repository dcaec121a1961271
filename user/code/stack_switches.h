// Finds the instructions that move the stack pointer to another stack, or far up its own.
#pragma once

#include "code/cfg.h"
#include "code/code.h"

typedef VEC(struct stack_switch) switch_list;

// Appends them by address. `scratch` has its `object` set.
void find_stack_switches(struct cfg *scratch, switch_list *switches);
