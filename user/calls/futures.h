// Joins the polls of one Rust future, and the ramp and resumptions of one C++ coroutine. They are
// known by the address of their state, which does not move once it has been polled. So there are
// never more of them here than fit in the program's memory.
#pragma once

#include "calls/pairing.h"

struct process;

// Sets the call's `poll`, if it is one. Returns whether its own arguments are those of the future.
bool futures_begin_poll(struct pairing *pairing, struct call *call, const struct hit *hit);
// Makes the call's arguments and tag those of its future.
void futures_take_arguments(const struct call *call);
// Sets `done` in the call's `poll`.
void futures_end_poll(struct pairing *pairing, struct call *call, const struct call_end *end);
// For a call that is about to be forgotten.
void futures_release_poll(struct call *call);

// Takes the hit of a site that has a `coroutine_name`. `innermost` may be NULL.
void futures_add_frame(struct pairing *pairing, struct process *process, const struct hit *hit,
                       const struct call *innermost);
// For when polls may have gone unseen: an address no longer says which future is there.
void futures_forget(struct process *process);
