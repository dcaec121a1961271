// What differs by CPU about running code: a stopped thread's registers, and code to time probes on.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Of a thread that the caller has stopped with ptrace; 0 if it can't be read.
uint64_t arch_stopped_stack_pointer(pid_t tid);

// Where the context that a signal's handler is given holds the register with this DWARF number.
unsigned arch_signal_context_offset(unsigned dwarf);

// Functions that do nothing. The kernel emulates the first instruction of the first two, and steps
// that of the third.
__attribute__((visibility("hidden"))) void emulated_sample(void), uretprobe_sample(void),
    stepped_sample(void);
