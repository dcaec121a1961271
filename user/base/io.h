// Whole reads and writes on descriptors, going on after interruptions.
#pragma once

#include "base/buf.h"
#include "base/error.h"

// `name` is what the error calls the file.
MUST_USE struct error *io_write(int fd, const char *name, struct slice bytes);
// Appends all that is left to read; more than `limit` bytes is an error.
MUST_USE struct error *io_read(int fd, const char *name, size_t limit, struct buf *out);
MUST_USE struct error *io_read_path(const char *path, size_t limit, struct buf *out);
