// The part of the text report that says where threads are: the calls that never returned, fatal
// signals, the calls that --hang-after named, and the stacks taken at attach.
#pragma once

#include "query/walk.h"
#include "report/output.h"

// The widest that a call is shown in the text report.
enum {
    TEXT_CALL_WIDTH = 90
};

struct stuck;

struct stuck *stuck_create(void);
void stuck_destroy(struct stuck *stuck);
DEFINE_GUARD(struct stuck *, stuck_destroy)

// Takes every exit and line of a walk. It uses the calls' `user`.
void stuck_add(struct stuck *stuck, const struct walk_step *step);
void stuck_print(struct stuck *stuck, const struct run_facts *facts, struct output *out);
