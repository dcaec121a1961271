// The clocks that sample threads: a perf event for each, which fires after each period of its CPU
// time. New threads inherit them. A thread that has none is sampled on the scheduler's ticks
// instead (see bpf/samples.bpf.h), so a failure here costs only precision. For any thread.
#pragma once

#include "probe/probes.h"

struct clocks;

// 0 if this process may open such events, or else an errno.
int clocks_try(void);

// They begin stopped. The probes outlive them.
struct clocks *clocks_create(struct probes *probes);
void clocks_destroy(struct clocks *clocks);

// Gives a clock to each thread that the process has now. It may take several milliseconds.
void clocks_add_process(struct clocks *clocks, pid_t pid);
void clocks_set_running(struct clocks *clocks, bool running);

// A clock, even a stopped one, makes each of its thread's context switches dearer, until a second
// after it is closed. So where the ticks can keep up the rate, there are clocks only while the
// switches are seen to be slow. This opens and closes them. Call it often, from the thread that
// adds processes.
void clocks_adapt(struct clocks *clocks, uint64_t now);
