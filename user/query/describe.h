// Calls and a run's shortcomings, as one line of text for people. None of it can steer a terminal;
// markup is not escaped.
#pragma once

#include "base/notice.h"
#include "query/model.h"

struct counted {
    char text[80];
};

// "1 call", "1,250 calls"
struct counted describe_count(uint64_t count, const char *noun);

// Cuts what was appended from `start` on to `width` characters.
void describe_cut(struct buf *out, size_t start, size_t width);

// Each appends at most about `width` characters; a cut ends in "…".
void describe_name(struct buf *out, const char *name, size_t width);
// A JSON string's text, with no quotes.
void describe_text(struct buf *out, struct slice value, size_t width);
// A JSON value: {x=1, name="a"}; &{x=1} behind a pointer; <optimized out>
void describe_value(struct buf *out, struct slice value, size_t width);
// 7, path="a.db"
void describe_arguments(struct buf *out, struct slice args, struct slice kwargs, size_t width);
// open_db(path="a.db")
void describe_call(struct buf *out, const struct traced_call *call, size_t width);
void describe_invocation(struct buf *out, const char *name, struct slice args, struct slice kwargs,
                         size_t width);
// "= -2", "raised std::bad_alloc", "ended unseen (lost)", "never returned"
void describe_outcome(struct buf *out, enum outcome outcome, struct slice value, size_t width);

// Follows a call of a function with no types, whose numbers could be taken for its real values.
#define RAW_REGISTERS_NOTE " (raw registers)"

// calc.c:12, without the directories
void describe_source(struct buf *out, const char *path, uint64_t line);
// "  [calc.c:12, call 31]"
void describe_reference(struct buf *out, const struct traced_call *call);
// thread 4242.4243 (worker)
void describe_thread(struct buf *out, const struct traced_thread *thread);

// Appends a line, `prefix` and a sentence, for each way in which the record is incomplete: lost
// events, muted functions, gaps, pauses, deleted parts, malformed lines. Every report says these.
void describe_omissions(struct buf *out, const struct run_facts *facts, const char *prefix);
// The same as one notice, for a format that has no place for them.
void describe_notify_omissions(const struct notices *notices, const struct run_facts *facts);
