// Finds what a process has done with its probed files: unloaded them, moved their code, or mapped
// them as data.
#pragma once

#include "follow/placement.h"

// Brings the files' layouts up to date, cleans the memory that the waiters' events name, and says
// which code has been lost. If a breakpoint can't be taken out, the process loses its probes.
void inspect_process(struct placement *placement, struct traced *process,
                     const struct mappings *mappings);
