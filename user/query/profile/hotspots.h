// Time on a CPU, by function. All zeros is empty.
#pragma once

#include "query/profile/profile.h"

struct hotspot {
    const struct traced_function *function; // NULL for samples whose stack is not in the record
    // For the kernel and for code with no symbols: the nearest caller that has a name, or NULL.
    const struct traced_function *entered_from;
    uint64_t self, total; // nanoseconds as the innermost frame, and anywhere in the stack
    uint64_t samples;     // of `self`
    VEC(const struct profile_entry *) entries; // those that make up `self`
    size_t counted;                            // 1 + the last entry that was added to `total`
};

struct hotspots {
    VEC(struct hotspot *) all; // those with any self time, most first
    struct map by_key;
    struct arena arena;
};

void hotspots_deinit(struct hotspots *hotspots);
void hotspots_find(struct hotspots *hotspots, const struct profile *profile);

// "hash_row", "[kernel] under write"
void hotspot_describe_name(struct buf *out, const struct hotspot *hotspot, size_t width);
// "hash_row (db.c:41) < scan < run_query": its busiest line, and as many callers as most of its
// time has in common and as fit in about `width` characters.
void hotspot_describe(struct buf *out, const struct hotspot *hotspot, size_t width);
// The stack that has the most of its time, or NULL.
const struct traced_stack *hotspot_heaviest_stack(const struct hotspot *hotspot);
