// Deletes runs that have ended, and the snapshots that no run names. Safe while others record.
#pragma once

#include "base/notice.h"
#include "store/location.h"

// A run goes only if both allow it.
struct gc_options {
    uint64_t keep;       // this many of the newest ended runs stay
    uint64_t older_than; // a run stays if it wrote within this many nanoseconds
};

struct gc_result {
    uint64_t runs_removed, runs_kept;
    uint64_t runs_recording; // among those kept
    uint64_t snapshots_removed, bytes_freed;
    uint64_t errors; // each was a NOTICE_ERROR, after which the rest went on
};

// Works on the runs of CATALOG_HERE, and on the snapshots that go with them and in the debug dir.
MUST_USE struct error *gc_collect(const struct location *location, const struct gc_options *options,
                                  const struct notices *notices, struct gc_result *result);
