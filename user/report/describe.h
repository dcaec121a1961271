// Calls and a run's shortcomings, as one line of text for people. None of it can steer a terminal;
// markup is not escaped.
#pragma once

#include "report/model.h"

// Each appends at most about `width` characters; a cut ends in "…".
// A JSON value: {x=1, name="a"}
void describe_value(struct buf *out, struct slice value, size_t width);
// 7, path="a.db"
void describe_arguments(struct buf *out, struct slice args, struct slice kwargs, size_t width);
// open_db(path="a.db")
void describe_call(struct buf *out, const struct traced_call *call, size_t width);
// "= -2", "raised std::bad_alloc", "ended unseen (lost)", "never returned"
void describe_outcome(struct buf *out, enum outcome outcome, struct slice value, size_t width);

// Appends a line, `prefix` and a sentence, for each way in which the record is incomplete: lost
// events, muted functions, gaps, pauses, deleted parts, malformed lines. Every report says these.
void describe_omissions(struct buf *out, const struct run_facts *facts, const char *prefix);
