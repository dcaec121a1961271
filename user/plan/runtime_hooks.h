// Probes on a language's runtime, which tell when calls end without returning. Each lies on a path
// that a program takes only to throw, to jump or to switch stacks.
#pragma once

#include "plan/planner_state.h"

struct site_list runtime_hooks_plan(struct planner *planner, struct planned_file *file);
