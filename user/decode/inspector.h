// Finds the bytes of values in a hit's data, as a debugger finds them in a core dump.
#pragma once

#include "decode/hit_data.h"
#include "values/layout.h"

struct inspector {
    const struct capture_layout *layout;
    const struct hit_data *hit_data;
    struct hit_data_reader reader;
    struct inspector *entry; // at a call's exit, that of its entry; else NULL
};

// Where a value's bytes start.
struct source {
    const struct value_location *location; // NULL for memory
    uint64_t at;                           // an offset in `location`, or an address
    // Memory that is known to have been sent, which saves a search.
    uint64_t window_start;
    struct slice window;
};

static inline struct source source_plus(struct source source, uint64_t offset) {
    source.at += offset;
    return source;
}

// The calls below return NULL, or a marker's text that says why the bytes are missing. If a limit
// kept them from being sent, they return `why_cut`, which callers compare by address.
extern const char why_cut[];

const char *inspect_term(struct inspector *inspector, const struct term *term, uint64_t *value);
const char *inspect_memory(struct inspector *inspector, uint64_t address, struct source *source);
struct source inspect_location(struct inspector *inspector, const struct value_location *location);

const char *inspect_bytes(struct inspector *inspector, const struct source *source, size_t size,
                          void *bytes);
const char *inspect_word(struct inspector *inspector, struct source source, uint64_t *word);
// Where the bytes are, if they lie together in memory.
const char *inspect_address(struct inspector *inspector, const struct source *source, uint64_t size,
                            uint64_t *address);
// An integer, bool or enum, extended to 128 bits; with `bit_count`, a bit field.
const char *inspect_integer(struct inspector *inspector, const struct shape *shape,
                            const struct source *source, unsigned first_bit, unsigned bit_count,
                            unsigned __int128 *value);
// The case that a variant holds.
const char *inspect_case(struct inspector *inspector, const struct shape *shape,
                         const struct source *source, const struct field **chosen);
// What the process adds to the file's addresses; false if that is unknown.
bool inspect_load_bias(const struct inspector *inspector, uint64_t *bias);
