// The part of a failure's trace that gives the whole stack of a thread that took a fatal signal.
#pragma once

#include "calls/call.h"
#include "decode/values.h"
#include "format/event.h"

struct native_stack {
    const struct process_event *signal; // it has a stack
    const struct call *innermost;       // the thread's open call, or NULL
    struct decoder *decoder;
};

// Lines for people, each of which begins with its newline. A recursion is shown once, with a count.
void native_stack_add_text(const struct native_stack *native, struct buf *out);
// Members of the failure's object in the summary.
void native_stack_add_json(const struct native_stack *native, struct buf *out);
