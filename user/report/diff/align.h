// Finds what two sequences have in common, in order.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

struct sequence {
    const uint64_t *keys;
    size_t count;
};

// Two places that hold equal keys.
struct match {
    uint32_t a, b;
};

struct matches {
    VEC(struct match) all; // ascending on both sides
};

// Appends a longest common subsequence if the two differ by up to 4096 keys (fewer, down to 256, as
// they grow long), not counting those that only one has. Beyond that it stays linear in time, and
// may settle for a shorter one.
void align(struct sequence a, struct sequence b, struct matches *matches);
