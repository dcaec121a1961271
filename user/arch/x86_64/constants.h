// What the portable parts of the planner need to know of x86-64.
#pragma once

#include "bpf/shared.h"

enum {
    RETURN_ADDRESS_SIZE = 8, // a call pushes it

    GO_G_REGISTER = CPU_R14, // compiled code keeps the running goroutine's `g` here
    // The two words of runtime.gopanic's argument.
    GO_PANIC_TYPE_REGISTER = CPU_RAX,
    GO_PANIC_VALUE_REGISTER = CPU_RBX,
};
