// A line of the record that has been made and not yet written, with what must be known of it to
// decide whether it will be.
#pragma once

#include "format/event.h"

struct line {
    // It has no padding, since it is stored and compressed as bytes.
    struct line_facts {
        uint64_t call;  // the id of the call that it begins, ends or names; or 0
        uint64_t stack; // the id of the `frames` line that it uses, or 0
        uint32_t pid, tid;
        uint32_t function; // the `index` of the function that it names, plus 1; or 0
        uint16_t kind;     // an `enum record_kind`
        uint8_t change;    // for RECORD_PROC, an `enum process_change`
        bool failed;       // it is the `out` of a call that failed
    } facts;
    struct slice text;      // empty for an event that has no line
    struct slice frames;    // the `frames` line that it uses
    struct slice snapshots; // the arguments that are to be stored if it is written
    struct slice packed;    // all of the above, where it came from `line_unpack`
};

struct line_facts line_facts_of(const struct event *event);

// A line is packed as its facts and lengths, and then its bytes. It need not be aligned.
void line_pack(struct buf *out, const struct event *event);
// The result points into `packed`.
struct line line_unpack(const char *packed);

static inline bool line_ends_process(const struct line_facts *facts) {
    return facts->kind == RECORD_PROC &&
           (facts->change == PROCESS_EXITED || facts->change == PROCESS_VANISHED);
}
