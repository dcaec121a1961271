// A sink is told of every event of a recording, in order, on the thread that drains the rings. It
// never waits for a reader. To add one, define its `struct sink_type` in a file of this folder and
// name it in the table in sinks.c.
#pragma once

#include "calls/call.h"
#include "format/document.h"
#include "format/event.h"
#include "sinks/display.h"
#include "sinks/snapshot_taker.h"
#include "store/writer.h"

// Which calls the record gets. Times are 0 where the option was not given.
struct keep_options {
    uint64_t slower_than, last;
    uint64_t last_size; // the memory that --last may use
};

static inline bool keeps_only_some(const struct keep_options *options) {
    return options->slower_than || options->last;
}

// What the user asked of the sinks.
struct sink_options {
    struct keep_options keep;
    struct failure_options failures;
    bool live;
    struct display display;
};

// All of it outlives the sinks.
struct sink_setup {
    const struct sink_options *options;
    struct writer *writer;
    struct snapshot_taker *snapshots;
    struct decoder *decoder;
    const struct notices *notices;
};

// Only `create`, `destroy` and `add` are required.
struct sink_type {
    // Returns the sink's state, or NULL if the options do not call for it.
    void *(*create)(const struct sink_setup *setup);
    void (*destroy)(void *sink);
    // `call` is the event's own, or the innermost one around it; or NULL. Both are valid only now.
    void (*add)(void *sink, const struct event *event, const struct call *call);
    // A new part of the record has begun. The calls that are open follow as RECORD_OPEN events.
    void (*begin_part)(void *sink);
    // All events up to `now`, on the wall clock, have been told. Returns whether the sink has more
    // to do than it could do at once.
    bool (*advance)(void *sink, uint64_t now);
    // Called after each batch of events.
    void (*flush)(void *sink);
    // No event follows.
    void (*finish)(void *sink);
    // Adds members to summary.json.
    void (*put_summary)(void *sink, cJSON *summary);
};
