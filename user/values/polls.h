// What is read at a poll of a Rust future, or at a resumption of a C++ coroutine: which one it is,
// how far it has got, and the arguments of the call that made it.
#pragma once

#include "values/locations/gate.h"
#include "values/outputs/outputs.h"

// All zeros unless the subject is a body or a destroyer whose frame can be found.
struct poll_draft {
    struct poll_terms entry, exit;
    struct value promise; // if it has a shape
};

// Replaces the subject's prototype and `located` with the source's parameters, which lie in the
// frame until the first poll.
struct poll_draft polls_locate(struct shaper *shaper, struct value_subject *subject,
                               struct function_locations *located);
// Makes the entry and the exit send what the terms need.
void polls_add_reads(const struct poll_draft *poll, struct output_draft *outputs,
                     struct value_list *exit);
