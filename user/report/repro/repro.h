// A gdb script that makes a recorded call again.
#pragma once

#include "report/output.h"
#include "store/catalog.h"

// `id` is 0 for the call that the run failed in. Arguments that can't be rebuilt are named in
// `out->notices`.
MUST_USE struct error *repro_write(const struct location *location, const struct stored_run *run,
                                   uint64_t id, struct output *out);
