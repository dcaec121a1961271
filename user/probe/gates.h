// Catches the threads that wait at a gate (after a fork or an exec, at a change of memory, or deep
// in calls), and keeps each stopped until its process's probes have been brought up to date.
#pragma once

#include "base/units.h"
#include "probe/probes.h"

// Release each hold within this time of its event. Soon after, the thread is let go in any case.
static const uint64_t gate_hold_limit = 2 * SECOND;

struct gates;

// One event of the gate ring. No thread waits if its `gate` is 0.
struct hold {
    struct control_event event;
    struct slice command; // of a CONTROL_IDLE exec
    // The event is here for a second time: its thread had gone on before it was released.
    bool missed;
};

MUST_USE struct error *gates_create(struct probes *probes, struct gates **gates);
// Lets every thread go on.
void gates_destroy(struct gates *gates);

// Says that the calling thread takes the holds, or no longer does. While a thread that could not be
// seized spins for it, it is kept off that one's CPU.
void gates_set_serving(struct gates *gates, bool serving);
// Polls as readable when `gates_next` has something.
int gates_fd(const struct gates *gates);
// The next event, in the ring's order; or NULL. Pass each to `gates_release`.
struct hold *gates_next(struct gates *gates);
// Whether the thread is known to have waited until now.
bool gates_is_holding(const struct gates *gates, const struct hold *hold);
// Lets the thread go on. With `mattered`, the hold comes back as `missed` if it had not waited.
void gates_release(struct gates *gates, struct hold *hold, bool mattered);
// Whether every event so far has been released, and will not come back.
bool gates_are_settled(struct gates *gates);

// While off, no further thread is seized.
void gates_set_seizing(struct gates *gates, bool seizing);
// Whether any thread is seized, or about to be.
bool gates_have_seized(const struct gates *gates);
// Whoever else seizes threads does so between these two, where 0 is for any thread. False if it may
// not be seized now.
bool gates_begin_seizure(struct gates *gates, uint32_t tid);
void gates_end_seizure(struct gates *gates, uint32_t tid);
