// A mark must fire once each time that the program passes its line.
#pragma once

#include "debuginfo/debug_info.h"

// Removes the starts that can only be reached from an earlier statement of the same line.
void line_starts_drop_continuations(struct object *object, struct debug_info *info,
                                    line_start_list *starts);
// Whether some start is at a label, with no instruction of its own. The line table can't say if it
// lies before the label or after it, so the jumps to that label may not be passes of the line.
bool line_starts_may_overcount(struct object *object, const line_start_list *starts);
