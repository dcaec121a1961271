// Counts and times every call that ends, by function, for the `totals` lines of a record that does
// not hold them all.
#pragma once

#include "calls/call.h"
#include "sinks/sinks.h"

struct call_totals;

// The sinks outlive it.
struct call_totals *call_totals_create(struct sinks *sinks);
void call_totals_destroy(struct call_totals *totals);

// `name` must have its `alt` by now.
void call_totals_begin(struct call_totals *totals, const struct call *call,
                       const struct function_name *name);
void call_totals_end(struct call_totals *totals, const struct call *call,
                     const struct exit_event *exit);

// Tells the sinks the totals that have changed. Times are on the wall clock.
void call_totals_emit(struct call_totals *totals, uint64_t now);
// The same, if it is time to. That is ever less often, so that the lines of a day stay few.
void call_totals_advance(struct call_totals *totals, uint64_t now);
