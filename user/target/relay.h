// Passes one of the program's output streams on, and keeps its start and end. It is a process of
// its own, so that the program's output still flows if the tracer is killed.
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct relay;

// Forks, so call it before making threads.
MUST_USE struct error *relay_create(int destination, struct relay **relay);
void relay_destroy(struct relay *relay);

// Where the program writes. Close this process's copy once the program has its own.
int relay_input(const struct relay *relay);
void relay_close_input(struct relay *relay);

// Waits a moment for the stream's end, and appends what was kept. Where the middle is left out, a
// line says how much.
void relay_add_kept(struct relay *relay, struct buf *out);
