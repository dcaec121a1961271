// Tells the user where a file's plan can show less than they would expect of its functions' values.
#pragma once

#include "plan/planner_state.h"

// For each of the image's planned files, once: names the functions that have no types, with what
// was sought and where, and those whose code is shared with others. Only the first few files of a
// run are shown; the log has all.
void type_notices_give(struct planner *planner, const struct image *image);
