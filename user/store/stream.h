// The copy of the records that -o asks for. A regular file gets every line. Anything else is never
// waited for: past a backlog, whole lines are left out and a `skipped` line takes their place.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/identity.h"
#include "base/notice.h"

struct stream;

// `target` is a path, opened as `owner`, or "-". A FIFO need have no reader yet. The arguments
// outlive the result.
MUST_USE struct error *stream_create(const char *target, const struct identity *owner,
                                     const struct notices *notices, struct stream **stream);
// If no line was ever added, the target is left as it was found.
void stream_destroy(struct stream *stream);

// Takes whole lines, or none, and sends what the reader has room for. A failure is a notice, and
// ends the stream.
void stream_add(struct stream *stream, struct slice lines);
// Whether lines would soon be skipped if many more came.
bool stream_is_behind(const struct stream *stream);
// Gives the reader a short while to catch up, and says what it missed.
void stream_finish(struct stream *stream);
