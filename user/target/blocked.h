// What /proc shows of a thread that is off its CPU. Looking neither stops nor wakes it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct blocked_thread {
    long syscall; // negative if it is blocked outside one
    uint64_t arguments[6];
    uint64_t sp, pc;
    uint64_t switches; // how often it has left its CPU
};

// False if the thread is running or gone.
bool blocked_thread_read(pid_t tid, struct blocked_thread *thread);
// Whether it has stayed where it was since `thread` was read, so that its stack is unchanged.
bool blocked_thread_stayed(pid_t tid, const struct blocked_thread *thread);

// NULL for a number that this build does not know.
const char *syscall_name(long number);
