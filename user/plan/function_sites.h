// Plans one chosen function: its types, its probes and what each probe reads.
#pragma once

#include "plan/planner_state.h"

// `process` is the part of each request that describes the process. For a .part clone, `wholes` are
// the traced functions that it is a part of. `chosen` is all that is selected in the file. An error
// says why the function can't be probed.
MUST_USE struct error *function_sites_plan(struct planner *planner, struct planned_file *file,
                                           const struct code_request *process,
                                           const struct choice *choice, const function_list *wholes,
                                           const choice_list *chosen,
                                           const struct function_plan **plan);
