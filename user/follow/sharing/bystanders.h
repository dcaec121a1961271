// A bystander maps the file that --exe names without running it as its program, as git or a
// debugger does. A shared link would put breakpoints in that mapping. So none is opened while there
// is such a mapping, and one that is made later is held at a gate until it has been cleaned.
#pragma once

#include "follow/sharing/shared_links.h"

// Call it before a shared link with this plan is opened. It suspends sharing if there is any.
void bystanders_check(struct sharing *sharing, const struct plan_state *plan);
// Whether the one for which sharing was suspended has let go of the file.
bool bystanders_have_left(const struct sharing *sharing);

// For an event about memory, while its thread is held: takes the breakpoints out of the process's
// mappings of the file, and has them watched. In a process that `is_followed`, the code is left.
MUST_USE struct error *bystanders_clean(struct sharing *sharing, const struct control_event *event,
                                        bool is_followed);
