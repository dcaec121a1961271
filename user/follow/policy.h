// Which kinds of probe a process may have, and which hooks it needs.
#pragma once

#include "follow/placement.h"

// Its own, and those of the other processes that have had probes in its files.
unsigned policy_hazards(const struct traced *process);
struct probe_policy policy_for(struct placement *placement, const struct traced *process);
