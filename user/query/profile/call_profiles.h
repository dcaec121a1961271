// Where the time of single calls went, with that of the calls beneath them.
#pragma once

#include "query/outliers.h"
#include "query/profile/profile.h"

// Rewinds a walk that has ended, and fills `profiles`, which has an empty one for each outlier that
// was found.
MUST_USE struct error *call_profiles_collect(struct walk *walk, const struct outliers *outliers,
                                             struct profile *profiles);
