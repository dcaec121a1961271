// Compresses and deletes a run's closed parts on a thread of its own: either can take long enough
// for the kernel's buffer to overflow.
#pragma once

#include "store/run.h"

struct archiver;

// `keep` is how many closed parts stay; 0 keeps all.
MUST_USE struct error *archiver_create(const struct run *run, uint64_t keep, bool compress,
                                       struct archiver **archiver);
void archiver_destroy(struct archiver *archiver);

// Parts 1 to `part` are now closed.
void archiver_add(struct archiver *archiver, uint64_t part);
// Waits until they have all been dealt with.
void archiver_wait(struct archiver *archiver);
// Hands over the first failure, once. A part that could not be compressed stays as it was.
MUST_USE struct error *archiver_take_error(struct archiver *archiver);
