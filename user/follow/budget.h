// Counts what the program pays for being traced, and keeps that within --max-overhead by dropping
// functions. The run starts with an allowance, and earns a share of the CPU time that it uses.
#pragma once

#include "follow/functions.h"
#include "follow/updates.h"
#include "probe/costs.h"

struct budget_options {
    double limit; // a share of the traced threads' CPU time; 0 is no limit
    uint64_t allowance;
    struct probe_costs costs;
};

struct budget;

// The other arguments outlive it.
struct budget *budget_create(const struct budget_options *options, struct probes *probes,
                             struct function_table *functions, struct updates *updates);
void budget_destroy(struct budget *budget);

// Some selected functions were left out for their cost before they were ever probed.
void budget_expect_partial(struct budget *budget);

// Traps before the recording begins, while the probes go in, are on the bill only. They must not
// use up the allowance before any call has been seen.
void budget_set_recording(struct budget *budget, bool recording);

// ---- What is paid and earned ----

// Reads the probes' counters.
void budget_count_hits(struct budget *budget, uint64_t now);
// The traced threads have used this much more CPU time, probes and all.
void budget_add_cpu_time(struct budget *budget, uint64_t time);
// A thread stopped at a gate, or only passed one.
void budget_add_gate(struct budget *budget, bool stopped);
// A thread waited this long for the tracer.
void budget_add_wait(struct budget *budget, uint64_t time);
// Placing that many sites of the plan took this much CPU time, in a process that was held or
// was running.
void budget_add_placing(struct budget *budget, struct plan_state *plan, size_t sites, uint64_t time,
                        bool held);
// While this is on, exits that stand in for uretprobes are no reason to drop a function.
void budget_excuse_exits(struct budget *budget, bool excused);

// ---- Decisions. Each plan that loses functions is marked as `changed`. ----

// Whether the CPU time should be brought up to date, and `budget_cut` called.
bool budget_is_spent(const struct budget *budget);
// Drops the functions that are called too often, all at once.
void budget_cut(struct budget *budget);
typedef VEC(struct plan_state *) plan_list;
// Drops what it would cost too much to place of these plans, each in its `waiting` processes.
void budget_admit(struct budget *budget, const plan_list *wanted, bool held);
// Whether the probes that are in place have cost so much that the recording should begin, although
// other processes still lack theirs.
bool budget_is_impatient(const struct budget *budget);
// Whether so much has been spent that further programs are not even planned.
bool budget_is_closed(const struct budget *budget);

// The CPU time that tracing has added to the program. Any thread may ask.
uint64_t budget_bill(const struct budget *budget);
