// Ends the open calls whose exits no probe will see, as "unprobed".
#pragma once

#include "follow/placement.h"

// Those of every function of the file.
void unwatched_end_all(struct placement *placement, const struct traced *process,
                       const struct file_probes *file);
// Those of the functions in code that the process has lost. Returns how many functions that is.
size_t unwatched_end_lost(struct placement *placement, const struct traced *process,
                          const struct file_probes *file);

// Whether any function has a uretprobe that these hazards would take away.
bool unwatched_loses_uretprobes(const struct placement *placement, const struct file_probes *file,
                                unsigned hazards);
// The calls of such functions that may be past the probe on a jump already.
void unwatched_end_jumpers(struct placement *placement, const struct traced *process,
                           const struct file_probes *file, unsigned hazards);
