// The clocks, in nanoseconds, and wall-clock time as text.
#pragma once

#include <stdint.h>

#include "base/buf.h"

// The clock that stamps kernel events.
uint64_t clock_monotonic(void);
// Since 1970, in UTC.
uint64_t clock_wall(void);

// "2026-12-25T08:41:26.123456789Z"
void clock_add_utc(struct buf *out, uint64_t wall);
