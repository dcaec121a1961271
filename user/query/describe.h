// Names, values and threads, as one line of text for people. None of it can steer a terminal;
// markup is not escaped.
#pragma once

#include "query/model.h"

struct counted {
    char text[80];
};

// "1 call", "1,250 calls"
struct counted describe_count(uint64_t count, const char *noun);

// How many characters were appended from `start` on.
size_t describe_width(const struct buf *out, size_t start);
// Cuts what was appended from `start` on to `width` characters.
void describe_cut(struct buf *out, size_t start, size_t width);

// Each appends at most about `width` characters; a cut ends in "…".
void describe_name(struct buf *out, const char *name, size_t width);
// Leaves out template arguments and then the middle, so that the function's own name stays.
void describe_function_name(struct buf *out, const char *name, size_t width);
// A JSON string's text, with no quotes.
void describe_text(struct buf *out, struct slice value, size_t width);
// A JSON value: {x=1, name="a"}; &{x=1} behind a pointer; <optimized out>
void describe_value(struct buf *out, struct slice value, size_t width);
// The same for an argument or result. A raw register that looks like an address is in hex.
void describe_value_of(struct buf *out, const struct traced_function *function, struct slice value,
                       size_t width);
// A result, with the text of its `error` in place of the struct: [3, error(no such file)]. Without
// an error it is the same as describe_value_of().
void describe_result(struct buf *out, const struct traced_function *function, struct slice value,
                     struct slice error, size_t width);
// "= -2", "raised std::bad_alloc", "ended unseen (lost)", "never returned"
void describe_outcome(struct buf *out, const struct traced_function *function, enum outcome outcome,
                      struct slice value, struct slice error, size_t width);
// What follows a result: " ENOENT", or " -> rest=3, buf=\"abc\"". Either value may be absent.
void describe_outputs(struct buf *out, struct slice error_number, struct slice outputs,
                      size_t width);

// "  (busy for 1.20ms in 3 polls, suspended for 50.1ms)"; nothing unless the call is a future.
void describe_future(struct buf *out, const struct traced_call *call);

// Follows a call of a function with no types, whose numbers could be taken for its real values.
#define RAW_REGISTERS_NOTE " (raw registers)"

// An array of words, with spaces between them.
void describe_command(struct buf *out, struct slice words, size_t width);
// calc.c:12, without the directories
void describe_source(struct buf *out, const char *path, uint64_t line);
// "  [calc.c:12, call 31]"
void describe_reference(struct buf *out, const struct traced_call *call);
// thread 4242.4243 (worker)
void describe_thread(struct buf *out, const struct traced_thread *thread);
