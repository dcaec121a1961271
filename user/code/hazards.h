// What a file can do to stacks, going by its symbols and by the stack switches in its code.
#pragma once

#include "base/arena.h"
#include "code/references.h"
#include "code/stack_switches.h"

struct hazards find_hazards(struct cfg *scratch, struct references *references,
                            const switch_list *switches, struct arena *arena);
