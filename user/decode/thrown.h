// Says what an exception or a panic was, from what a hook on the runtime read of it.
#pragma once

#include "decode/hit_data.h"
#include "plan/plan.h"

// For SITE_KIND_UNWIND and SITE_KIND_GO_PANIC: appends "Type: message" or "panic: message" as
// plain bytes, and returns a number that tells this exception from others that exist at the same
// time. Appends nothing for the forced unwinding of a thread that exits.
uint64_t thrown_describe(const struct site *site, const struct hit_data *hit_data, struct buf *out);
