// Plans the chosen functions of a file: their types, their probes and what each probe reads.
#pragma once

#include "plan/selection.h"

typedef VEC(const struct function_plan *) function_plan_list;

// Appends a plan for each choice that can be probed, and tells the planner of the others.
void plan_functions(struct planner *planner, struct planned_file *file, const choice_list *choices,
                    const struct image *image, function_plan_list *plans);
