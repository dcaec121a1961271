// Puts a file's own bytes back where a process has breakpoints that no probe answers for: in a
// mapping of the file as data, or in a copy of its code. This is the only way in which the tracer
// writes to a program. A byte is written only if it is a breakpoint, at the place of a probe, among
// bytes that are the file's.
#pragma once

#include "target/mappings.h"

struct breakpoints;

// `offsets` are the places in the file where there may be probes, in rising order. They and the
// descriptor outlive the result.
struct breakpoints *breakpoints_create(int file, const uint64_t *offsets, size_t count);
void breakpoints_destroy(struct breakpoints *breakpoints);

// A stretch of one of a process's mappings.
struct stretch {
    pid_t pid; // a live thread
    const struct mapping *mapping;
    uint64_t start, end;
};

// For memory that is known to hold the file's bytes from `offset` on, if it holds any.
MUST_USE struct error *breakpoints_restore_at(const struct breakpoints *breakpoints,
                                              const struct stretch *stretch, uint64_t offset);
// Searches the memory for copies of any part of the file's code.
MUST_USE struct error *breakpoints_restore_copies(struct breakpoints *breakpoints,
                                                  const struct stretch *stretch);
