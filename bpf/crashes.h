// The payload of a CAPTURE_CRASH.
#pragma once

#include "bpf/shared.h"

struct fault {
    __u64 address;
    __u8 has_address; // the CPU raised the signal, and said where
    __u8 is_overflow; // that was just past the end of the thread's stack
};
