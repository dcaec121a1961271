// From the hits of probes to the sinks: it pairs them, decodes their values, and makes one typed
// event of each thing that happens. Times given here are on the monotonic clock.
#pragma once

#include "calls/pairing.h"
#include "probe/costs.h"
#include "record/function_names.h"
#include "sinks/sink.h"

struct pipeline_options {
    struct sink_options sinks;
    struct writer_options writer; // but for its notices and `part_begun`
    uint64_t max_value;
};

struct pipeline;

// The arguments outlive it.
MUST_USE struct error *pipeline_create(const struct pipeline_options *options, struct run *run,
                                       const struct notices *notices, struct pipeline **pipeline);
void pipeline_destroy(struct pipeline *pipeline);

struct pairing *pipeline_pairing(const struct pipeline *pipeline);
struct writer *pipeline_writer(const struct pipeline *pipeline);
struct sinks *pipeline_sinks(const struct pipeline *pipeline);
struct function_names *pipeline_names(struct pipeline *pipeline);

// What the `fn` lines say that a call costs.
void pipeline_set_costs(struct pipeline *pipeline, const struct probe_costs *costs);
// Tells pairing of the process. Until then, and after it has ended, its calls are ignored.
void pipeline_set_process(struct pipeline *pipeline, uint32_t pid, struct process_facts facts,
                          uint64_t time);
void pipeline_end_process(struct pipeline *pipeline, uint32_t pid);

// Tells the sinks of an event that does not come from pairing. `call` is as in `struct sink_type`.
void pipeline_emit(struct pipeline *pipeline, struct event event, const struct call *call);
// Sets the stack's id, and writes its `frames` line if this part has none. Call it just before each
// event that uses the stack; `pipeline_emit` does so for samples and waits. NULL does nothing.
void pipeline_describe_stack(struct pipeline *pipeline, struct numbered_stack *stack);

// Call once all events up to `now` have been drained. Returns whether a sink has more to do than it
// could do at once.
bool pipeline_advance(struct pipeline *pipeline, uint64_t now);

// Each of these does nothing where the record gets every call anyway.
void pipeline_emit_totals(struct pipeline *pipeline, uint64_t now);
void pipeline_keep_open_calls(struct pipeline *pipeline);
// Asks for the window of --last. `why` is a WINDOW_*.
void pipeline_dump(struct pipeline *pipeline, const char *why, uint64_t now);
// No call will begin or end any more.
void pipeline_finish_calls(struct pipeline *pipeline, uint64_t now);

// Appends a call as people read it: open_db(path="a.db")
void pipeline_describe_call(struct pipeline *pipeline, const struct call *call, struct buf *out);
// One offset serves the whole run, so a step of the wall clock can't reorder it.
uint64_t pipeline_wall_time(const struct pipeline *pipeline, uint64_t time);

// How many events of some kinds there have been.
struct event_counts {
    uint64_t failures, gaps, muted;
    uint64_t unprobed; // functions, and programs whose functions were not counted
    uint64_t lost;     // the events that `lost` lines have counted
    uint64_t samples, lost_samples;
};

const struct event_counts *pipeline_counts(const struct pipeline *pipeline);
