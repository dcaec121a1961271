// What each event of the gate ring means for the traced processes.
#pragma once

#include "follow/lease.h"
#include "follow/tree.h"

// Takes over the hold. The work that it leads to is left to `tree_work`.
void gate_event_apply(struct tree *tree, struct lease_breaker *leases, struct hold *hold);
