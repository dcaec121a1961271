// Ends the lease of a long-lived uretprobe, which keeps every link on the machine from closing: see
// bpf/leases.bpf.h. For a moment the busy functions get probes on their exits and no uretprobes, so
// that the kernel's timer can run out. The long-lived functions keep such probes for good.
#pragma once

#include "follow/budget.h"

enum lease_step {
    LEASE_NONE,
    LEASE_OVERLAP,   // the exits have probes, and calls that began earlier are ending
    LEASE_SUSPENDED, // the uretprobes are gone, until their links have closed
    LEASE_RESUMED,   // they are back, and the exits stay while calls that have none are open
};

// All zeros but the first four to begin with.
struct lease_breaker {
    struct probes *probes;
    struct function_table *functions;
    struct budget *budget;
    struct updates *updates;

    enum lease_step step;
    uint64_t began;  // when the step's probes were all in place; 0 until then
    uint64_t ticket; // of the last close at that time
    uint64_t next_question;
    unsigned count;
    bool timed_out; // the last suspension did not let the links close
};

// Each call may change the functions' exit modes, and then marks their plans as `changed`.

// A thread had an old lease at that time.
void lease_found(struct lease_breaker *breaker, uint64_t time);
// Call it often, whenever every process has the probes that the functions' states ask for.
void lease_advance(struct lease_breaker *breaker, uint64_t now);
// The answer to UPDATE_OPEN_CALLS: the functions, as keys by id.
void lease_take_open_calls(struct lease_breaker *breaker, struct map *open);
