// Stops one thread for a moment, in a way that the kernel undoes if the tracer dies. All calls
// about one thread must come from the same thread of the tracer's.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum seize_state {
    SEIZE_NONE,     // not seized: refused, or the thread is gone
    SEIZE_STOPPING, // it will run no more of its own code
    SEIZE_STOPPED,
};

struct seizure {
    pid_t tid;
    enum seize_state state;
    int signal; // one that the thread was about to take when it stopped
};

void seize_begin(pid_t tid, struct seizure *seizure);
// Moves on from SEIZE_STOPPING if it can, without waiting.
void seize_poll(struct seizure *seizure);
// Of a stopped thread; 0 if it can't be read.
uint64_t seize_stack_pointer(const struct seizure *seizure);
// Lets a stopped thread go on as it was. One that was killed meanwhile is SEIZE_STOPPING again.
void seize_end(struct seizure *seizure);
