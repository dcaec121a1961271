// The bytes of a run, decompressed, one part after another. A file or a pipe is a single part.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct parts;

// `path` is a run directory, a file, or "-". The first part is open on return.
MUST_USE struct error *parts_create(const char *path, struct parts **parts);
void parts_destroy(struct parts *parts);
DEFINE_GUARD(struct parts *, parts_destroy)

// `*got` is 0 at the end of the part.
MUST_USE struct error *parts_read(struct parts *parts, char *data, size_t size, size_t *got);
// Opens the next part that still exists. `rotated` says that this one ended with that line, so that
// newer ones may have appeared.
MUST_USE struct error *parts_next(struct parts *parts, bool rotated, bool *opened);

// What messages call the open part.
const char *parts_name(const struct parts *parts);
// Whether the open part has ended in the middle of a compressed frame.
bool parts_cut_short(const struct parts *parts);
// Whether a read may wait for a writer.
bool parts_may_block(const struct parts *parts);
bool parts_recording(const struct parts *parts);

// As in store/reader.h.
MUST_USE struct error *parts_allow_rewind(struct parts *parts);
MUST_USE struct error *parts_rewind(struct parts *parts);
