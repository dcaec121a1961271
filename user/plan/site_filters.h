// Gives sites what the kernel needs to apply --where and --under: see bpf/filters.bpf.h.
#pragma once

#include "plan/sites.h"

// Sets the `filter` of the draft's site, and makes its filter list. It does nothing in a run that
// has neither option.
void site_add_filter(struct planner *planner, const struct planned_file *file,
                     struct site_draft *draft, struct op_list *list);
