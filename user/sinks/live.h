// The call tree as it happens, for --live.
#pragma once

#include "calls/call.h"
#include "format/record.h"

struct display;
struct live;

struct live *live_create(const struct display *display);
void live_destroy(struct live *live);

// Takes an `in` or `out` line with its call, or a `mark` line with the call around it, if any.
void live_add(struct live *live, const struct record *line, const struct call *call);
// Shows what there is room for. Past a backlog, lines are left out and counted.
void live_flush(struct live *live);
// The same, but gives the reader a short while to take the rest.
void live_finish(struct live *live);
