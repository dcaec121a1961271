// A shadow stack is a second copy of each return address, which the CPU checks at every return.
// These tell whether a process has one, or will be given one by its loader.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

bool arch_cpu_has_shadow_stacks(void);

enum shadow_stack_state {
    SHADOW_STACK_UNSUPPORTED,
    SHADOW_STACK_OFF,
    SHADOW_STACK_ON,
};

// `status` is the text of /proc/PID/status.
enum shadow_stack_state arch_shadow_stack_state(const char *status);

enum shadow_stack_request {
    SHADOW_STACK_NOT_REQUESTED,
    SHADOW_STACK_IF_MARKED, // for a program that is marked as fit for one
    SHADOW_STACK_FORCED,    // for any program
};

// What the value of GLIBC_TUNABLES, which may be NULL, asks of the loader.
enum shadow_stack_request arch_shadow_stack_request(const char *tunables);

// Whether the bytes of a PT_GNU_PROPERTY segment mark the file as fit for a shadow stack.
bool arch_marks_shadow_stack(struct slice properties);
