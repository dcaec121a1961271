// Where a parameter was at the entry, found by tracing its later homes back through the code.
#pragma once

#include "code/origins.h"
#include "values/locations/witnesses.h"

// Adds to a sighting that holds what DWARF says of the entry itself.
void trace_homes(struct arena *arena, struct origins *origins, const struct prototype *prototype,
                 struct sighting *sighting);
