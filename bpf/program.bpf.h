// What every object of BPF programs starts with.
#pragma once

#include "bpf/shared.h"

#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// The verifier checks a static function at each of its calls, but a global one once, knowing
// nothing of its arguments: a pointer may be NULL, and a kernel address must come as a number.
#define VERIFIED_ONCE __noinline

// The kernel offers the helpers that read memory only to programs under a GPL-compatible licence.
char program_license[] SEC("license") = "Dual BSD/GPL";
