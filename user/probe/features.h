// What this kernel and this user can do, found by trying.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct features {
    bool multi_links; // one link for many probes, filtered by process (Linux 6.6, fixed in 6.10)
    bool uretprobes;  // they can't trip a seccomp filter, as they did in Linux 6.11 to 6.13
    bool realtime;    // SCHED_FIFO is allowed
    bool ptrace;      // gates may seize threads
    bool vectors;     // vector registers can be read
    bool thread_reports;
    bool perf_events;   // threads can have clocks that sample them
    bool ticks;         // the tracepoint of timers exists, so they can be sampled on ticks
    bool session_links; // an entry can decline its uretprobe (Linux 6.13)
    // These two only allow their tracepoints to be used: see `scheduler_find_support`.
    bool scheduler, resume_tracepoint;
    bool shadow_stack_uretprobes; // they keep a process's shadow stack in step (Linux 6.11)
};

// Says what is missing if no recording is possible at all. TRACER_DISABLE, a list of the names
// above with commas between them, turns features off. It forks, so call it before making threads.
MUST_USE struct error *features_detect(struct features *features);
