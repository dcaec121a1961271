// The directory of a run that is being recorded. Everything in it is made as its owner, private to
// them, and never through a link.
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/identity.h"
#include "store/location.h"

struct run;

// The run counts as recording until it is destroyed or this process dies. The arguments outlive it.
MUST_USE struct error *run_create(const struct location *location, const struct identity *owner,
                                  struct run **run);
void run_destroy(struct run *run);
// After a failed start: removes all that was made for the run, then destroys it.
void run_discard(struct run *run);

const char *run_id(const struct run *run);
const char *run_path(const struct run *run);
// An O_PATH descriptor.
int run_directory(const struct run *run);
const struct directory *run_files(const struct run *run);
const struct location *run_location(const struct run *run);
const struct identity *run_owner(const struct run *run);
// On the wall clock.
uint64_t run_started(const struct run *run);
// The node's cache of debug files. It may not exist yet.
const char *run_cache_path(const struct run *run);

// Adds a timed entry to the run's log. Any thread may call it; a failure is ignored.
void run_log(struct run *run, const char *text);

enum run_file {
    RUN_FILE_CHROME, // trace.json, and its link under __host__
    RUN_FILE_GRAPH,
    RUN_FILE_SUMMARY,
};

// Has `fill` write the file, which appears whole or not at all. `fill` runs as the owner.
MUST_USE struct error *run_write_file(struct run *run, enum run_file file,
                                      struct error *(*fill)(void *context, int fd), void *context);
