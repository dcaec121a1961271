// Reports the calls that have been open for --hang-after.
#pragma once

#include "record/pipeline.h"

struct hangs;

// The pointers outlive it.
struct hangs *hangs_create(uint64_t limit, const struct features *features,
                           struct pipeline *pipeline, const struct notices *notices);
void hangs_destroy(struct hangs *hangs);

// Reports each such call once. All events up to `now` must have been drained.
void hangs_check(struct hangs *hangs, uint64_t now);
