// Plans one chosen function: its types, its probes and what each probe reads.
#pragma once

#include "plan/coroutines.h"

// All of the file's.
struct chosen_functions {
    const choice_list *all;
    struct coroutines coroutines;
};

// `process` is the part of each request that describes the process. For a .part clone, `wholes` are
// the traced functions that it is a part of. `chosen` is all that is selected in the file. An error
// says why the function can't be probed.
MUST_USE struct error *function_sites_plan(struct planner *planner, struct planned_file *file,
                                           const struct code_request *process,
                                           const struct choice *choice, const function_list *wholes,
                                           const struct chosen_functions *chosen,
                                           const struct function_plan **plan);
