// Plans the functions that are selected in a file, the best ranked first, while there is room.
#pragma once

#include "plan/planner_state.h"

// Sets the plan's functions and `left_out`, and tells the planner of those that can't be probed.
void functions_plan(struct planner *planner, const struct image *image, struct planned_file *file,
                    struct file_selection *selection, struct file_plan *plan);
