// Blobs that are written once and then read in any order. Past a megabyte they move to a temporary
// file, of which only the parts last read stay in memory.
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct blob_file;

struct blob_file *blob_file_create(void);
void blob_file_destroy(struct blob_file *file);

// Stores a copy, aligned to 8 bytes, and gives its handle.
MUST_USE struct error *blob_file_add(struct blob_file *file, struct slice blob, uint32_t *handle);
// Call between the last blob added and the first one read.
MUST_USE struct error *blob_file_finish(struct blob_file *file);
// Valid for as long as the file.
const void *blob_file_get(struct blob_file *file, uint32_t handle);
