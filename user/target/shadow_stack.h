// Whether a process must be planned for as one with a shadow stack. The loader turns that on after
// the last point at which the tracer can hold a new program, so it has to be foreseen.
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "elf/object.h"

// `program` is the process's main file. On a machine without shadow stacks this reads nothing.
bool process_may_use_shadow_stack(pid_t pid, const struct object *program);

// The tracer's own; SHADOW_STACK_UNSUPPORTED if either the CPU or the kernel has none.
enum shadow_stack_state own_shadow_stack(void);

struct shadow_stack_signs {
    const char *status;   // the text of /proc/PID/status
    const char *tunables; // the process's GLIBC_TUNABLES, or NULL
    bool on_by_default;   // the system gives one to each program that is marked as fit for it
};

// The judgement behind it, for a CPU that has shadow stacks.
bool shadow_stack_expected(const struct shadow_stack_signs *signs, const struct object *program);
