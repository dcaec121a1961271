// The Trace Event Format, which Perfetto, Chrome's DevTools and speedscope read.
#pragma once

#include "query/walk.h"
#include "report/output.h"

// As `report_chrome`, for several runs on one wall-clock timeline. Each process is named for its
// node, and processes and threads are numbered afresh, since nodes use the same numbers.
MUST_USE struct error *chrome_merge(struct walk *const *walks, size_t count, struct output *out);
