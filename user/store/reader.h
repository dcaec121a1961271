// Reads the lines of a run in order, in constant memory: a run directory (all its parts, also while
// it records and rotates), a file, plain or zstd, or "-" for standard input.
#pragma once

#include "base/error.h"
#include "format/record.h"

enum {
    READER_MAX_LINE = 64 << 20
};

struct reader;

MUST_USE struct error *reader_create(const char *path, struct reader **reader);
void reader_destroy(struct reader *reader);
DEFINE_GUARD(struct reader *, reader_destroy)

// The next line that is a JSON object, valid until the next call. NULL at the end or on a failure.
const struct record *reader_next(struct reader *reader);
// Hands over the failure that ended the reading, if one did.
MUST_USE struct error *reader_take_error(struct reader *reader);
// At the end: how many lines were not JSON objects.
uint64_t reader_malformed(const struct reader *reader);
// Whether this is the directory of a run that was recording when it was opened.
bool reader_is_recording(const struct reader *reader);
bool reader_is_piped(const struct reader *reader);

// Call before the first line, to be able to rewind. It keeps a pipe's bytes in a temporary file.
MUST_USE struct error *reader_allow_rewind(struct reader *reader);
// Starts again, and will end where the first reading did even if the run has grown since.
MUST_USE struct error *reader_rewind(struct reader *reader);
