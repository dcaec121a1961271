// A mark at each inlined copy of the functions that are named exactly.
#pragma once

#include "plan/marks.h"

// `chosen` is what is selected in the file. Selection must have been made in all of the image's
// files, since a name that none of them defines may be that of a function which was always inlined.
void inlined_marks_add(struct planner *planner, const struct image *image,
                       struct planned_file *file, const choice_list *chosen, mark_site_list *sites);
