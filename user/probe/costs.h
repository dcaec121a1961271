// What a probe costs on this machine. A stepped one takes from 3 to 17 times an emulated one.
#pragma once

#include "probe/probes.h"

// Nanoseconds a hit.
struct probe_costs {
    uint32_t emulated, stepped, uretprobe;
};

// Nanoseconds, in the best of a few rounds, since anything else that runs can only add to the time.
uint32_t time_call(void (*function)(void));

// Times probes on the tracer's own code, in about a millisecond. Call it before recording begins.
MUST_USE struct error *probe_costs_measure(struct probes *probes, struct probe_costs *costs);

uint32_t site_cost(const struct probe_costs *costs, const struct site *site);
// Of a call that leaves by its cheapest exit.
uint32_t function_cost(const struct probe_costs *costs, const struct function_plan *function,
                       unsigned hazards);
