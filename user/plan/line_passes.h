// A mark must fire once each time that the program passes its line.
#pragma once

#include "debuginfo/debug_info.h"

// Removes the starts that can only be reached from an earlier statement of the same line.
void line_starts_drop_continuations(struct object *object, struct debug_info *info,
                                    line_start_list *starts);
