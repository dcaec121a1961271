// Finds the files that the planner may close. One is idle once no process has it, and the thread
// that drains the rings has dealt with all that happened while one did.
#pragma once

#include "follow/functions.h"
#include "follow/updates.h"
#include "target/objects.h"

// Tells the draining thread of the files that have lost their last process since the last call.
void idle_files_announce(struct function_table *table, struct updates *updates);
// Appends the files that are not idle.
void idle_files_list_others(struct function_table *table, object_list *in_use);
