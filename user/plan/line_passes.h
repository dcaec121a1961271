// A mark must fire once each time that the program passes its line.
#pragma once

#include "code/code.h"
#include "debuginfo/debug_info.h"

// Removes the starts that can only be reached from an earlier statement of the same line.
void line_starts_drop_continuations(struct object *object, struct debug_info *info,
                                    line_start_list *starts);

// Why a mark at a line's start may also fire on paths that skip the line.
enum line_doubt {
    LINE_CERTAIN,
    LINE_AT_JOIN, // it has no instruction there, so it may lie before the paths join, or after
    LINE_SHARED,  // its last instructions serve another line too
};

enum line_doubt line_start_doubt(struct code *code, struct object *object, struct debug_info *info,
                                 const struct line_start *start);
