// Catches the threads that wait at a gate (after a fork or an exec, in the loader, or deep in
// calls), and keeps each stopped until the recorder has brought its process's probes up to date.
#pragma once

#include "probe/probes.h"

struct gates;

MUST_USE struct error *gates_create(struct probes *probes, struct gates **gates);
// Lets every thread go on.
void gates_destroy(struct gates *gates);

// While off, no further thread is seized.
void gates_set_seizing(struct gates *gates, bool seizing);
// Whether any thread is seized, or about to be.
bool gates_have_seized(const struct gates *gates);

// Polls as readable while `gates_next` has something.
int gates_fd(const struct gates *gates);
// The next event, or NULL. Pass each to `gates_release`.
const struct control_event *gates_next(struct gates *gates);
// Whether `gates_next` has, or will soon have, the event of a gate that was already reached.
bool gates_pending(struct gates *gates);
// Lets the thread go on. False if it had not waited, and so may have made calls meanwhile.
bool gates_release(struct gates *gates, const struct control_event *event);
