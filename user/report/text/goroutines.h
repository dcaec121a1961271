// The goroutines that were listed at attach or at a hang.
#pragma once

#include "query/goroutines.h"
#include "report/output.h"

// Finishes the groups first. With `whole`, no group or frame is left out.
void goroutines_print(struct goroutine_groups *groups, const struct run_facts *facts, bool whole,
                      struct output *out);
