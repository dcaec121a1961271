// Walks a shape over a hit's data, and encodes what it finds.
#pragma once

#include "decode/encoder.h"
#include "decode/inspector.h"

struct viewer {
    struct inspector inspector;
    struct encoder encoder;
    struct buf text; // scratch
    unsigned interface_depth;
    // What was sent once is found each time that a cycle comes back to it. So under --depth, the
    // bytes that are shown are counted against --capture-max too.
    uint64_t allowance;
    unsigned hops; // the pointers, entries and errors that have been passed on the way to here
};

// Starts a whole value; see encoder_begin().
void viewer_begin(struct viewer *viewer, struct buf *out, bool packed, size_t limit);

// Returns NULL, or why the value can't be read; then nothing was written.
const char *show(struct viewer *viewer, const struct shape *shape, struct source source);
// The same, but writes a marker if the value can't be read.
void show_or_mark(struct viewer *viewer, const struct shape *shape, struct source source);

// Call this before going through a pointer or into an entry under --depth, to what has that size.
// If it returns true, call the second afterwards; else the value is cut there.
bool viewer_enter(struct viewer *viewer, uint64_t size);
void viewer_leave(struct viewer *viewer);
// Whether --redact matches a name that is only found at run time.
bool viewer_redacts(const struct viewer *viewer, struct slice name);

// Where a pointer leads: `*address` is 0 if it is null.
const char *inspect_target(struct inspector *inspector, const struct shape *shape,
                           struct source source, uint64_t *address);
const char *inspect_sequence(struct inspector *inspector, const struct shape *shape,
                             struct source source, uint64_t *address, uint64_t *length);
// The type that a Rust trait object holds, and where.
const char *inspect_implementer(struct inspector *inspector, const struct shape *shape,
                                struct source source, const struct shape **held, uint64_t *address);
