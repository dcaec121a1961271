// The kernel's side of samples and other captured stacks.
#pragma once

#include "probe/probes.h"

// Before the programs are loaded: sizes the ring, and leaves out the programs that are not needed.
void sampling_configure(struct probes *probes, const struct probes_options *options);
// After that.
MUST_USE struct error *sampling_attach(struct probes *probes, const struct notices *notices);
void sampling_detach(struct probes *probes);

// Holds the records of bpf/captures.h.
struct ring *sampling_ring(struct probes *probes);

struct sampling_counts {
    uint64_t lost_captures, lost_mappings;
    uint64_t time; // what samples and waits have cost the traced threads, in nanoseconds
};

struct sampling_counts sampling_counts(const struct probes *probes);
