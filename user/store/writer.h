// Carries a run's lines to calls.jsonl, in parts, and to the stream that -o names.
#pragma once

#include "base/notice.h"
#include "store/run.h"

struct writer_options {
    uint64_t rotate_size; // a part ends at the first commit past this; 0 is never
    uint64_t rotate_keep; // closed parts; 0 keeps all
    bool compress;
    unsigned sample_hz;            // for the `meta` lines; 0 if sampling is off
    const char *stream;            // a path, "-" or NULL
    struct strings filters;        // the options that keep calls out of the record, as typed
    const struct notices *notices; // used only on the caller's thread
    // Called when a later part has begun with its `meta` line, to restate what a reader of that
    // part alone must know. It adds lines as usual; they cause no further rotation.
    void (*part_begun)(void *context);
    void *context;
};

struct writer;

// Begins the first part with its `meta` line.
MUST_USE struct error *writer_create(struct run *run, const struct writer_options *options,
                                     struct writer **writer);
void writer_destroy(struct writer *writer);

// Append whole lines here. The pointer stays the same.
struct buf *writer_buffer(struct writer *writer);
// Call between lines, wherever a part may end: writes the buffer once it is large, and rotates.
void writer_commit(struct writer *writer);
// Writes what is buffered, and moves the stream on. Never waits for the stream's reader.
void writer_flush(struct writer *writer);
// Ends this part with a `rotated` line and begins the next.
void writer_rotate(struct writer *writer);
// Flushes, waits for compression, and gives the stream's reader a short while to catch up.
void writer_finish(struct writer *writer);

// The first failure to store records, or NULL; it was a NOTICE_ERROR when it happened. After one,
// the file holds whole lines only and further lines go to the stream alone.
const struct error *writer_error(const struct writer *writer);
// Whether there is a stream, and its reader would soon miss lines if many more came.
bool writer_stream_is_behind(const struct writer *writer);
uint64_t writer_bytes(const struct writer *writer);
// The number of the part being written, from 1.
uint64_t writer_part(const struct writer *writer);
