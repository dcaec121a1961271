// Walks a shape over a hit's data, and encodes what it finds.
#pragma once

#include "decode/encoder.h"
#include "decode/inspector.h"

struct viewer {
    struct inspector inspector;
    struct encoder encoder;
    struct buf text; // scratch
    unsigned interface_depth;
};

// Returns NULL, or why the value can't be read; then nothing was written.
const char *show(struct viewer *viewer, const struct shape *shape, struct source source);
// The same, but writes a marker if the value can't be read.
void show_or_mark(struct viewer *viewer, const struct shape *shape, struct source source);

// In show_go.c.
const char *show_go_interface(struct viewer *viewer, const struct shape *shape,
                              struct source source);
