// Compiles the read list that sends what the decoder will look for.
#pragma once

#include "values/layout.h"
#include "values/values.h"

// `capture_max` bounds the bytes sent for each value.
const struct capture *reads_compile(struct shaper *shaper, const struct capture_layout *layout,
                                    uint64_t capture_max);
