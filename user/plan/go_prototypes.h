// The types of a Go function: from --signature, from DWARF, or from the runtime's own descriptors.
#pragma once

#include "plan/planner_state.h"

// `declared` is what --signature gives under the function's full name, or NULL. Returns NULL if
// nothing gives its types. A signature that does not fit is noted as an option's error.
const struct prototype *go_prototype_choose(struct planner *planner, struct planned_file *file,
                                            const struct choice *choice,
                                            const struct prototype *declared);
