// What is said of a recording as a whole: its status while it runs, and its summary at the end.
#pragma once

#include "record/recording.h"
#include "target/child.h"

// Appends the answer to `tracer ctl`.
void summary_add_status(const struct recording *recording, const char *state, struct buf *out);

// Ends the record, writes the run's other files, and says where they are. The follower must have
// stopped. `command` is that of the process that was started or attached to.
MUST_USE struct error *summary_conclude(const struct recording *recording, struct planner *planner,
                                        struct strings command, const struct child *child,
                                        uint64_t finished);
