// What DWARF says at a call of the arguments that the callee no longer takes.
#pragma once

#include "debuginfo/dwarf_index.h"

// See `debug_info_dropped_argument`.
struct variable call_site_argument(struct dwarf_index *index, uint64_t return_address,
                                   const struct variable *parameter);
