// What the JSON answers of `trace`, `trace-stats` and `diff` have in common.
#pragma once

#include "query/walk.h"
#include "report/output.h"

enum {
    ANSWER_MAX_IN_FLIGHT = 200
};

// All zeros but for `stable` is an empty one.
struct answer {
    bool stable;                                // leave out times, ids, threads and addresses
    struct buf in_flight[ANSWER_MAX_IN_FLIGHT]; // a ring of JSON objects
    uint64_t in_flight_count;
};

void answer_deinit(struct answer *answer);
// Call at the exit of each call in flight.
void answer_add_in_flight(struct answer *answer, const struct traced_call *call);

// `{"ok":true`, the path, and what the record lacks.
void answer_put_start(const struct answer *answer, const struct run_facts *facts, struct buf *out);
void answer_put_in_flight(struct answer *answer, struct buf *out);

// A value of the call, with the `literal` list of the line that held it.
void answer_put_value(const struct answer *answer, const char *key, const struct traced_call *call,
                      struct slice value, struct slice literal, struct buf *out);
// `args` and `kwargs`
void answer_put_arguments(const struct answer *answer, const struct traced_call *call,
                          struct buf *out);
// `started` and `call_id`
void answer_put_identity(const struct traced_call *call, struct buf *out);
// `cpu` and `thread`
void answer_put_place(const struct traced_call *call, struct buf *out);

void answer_put_seconds(struct buf *out, const char *key, uint64_t nanoseconds);
// Starts the next item of an array, on a line of its own.
void answer_begin_item(struct buf *out);
