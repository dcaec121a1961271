// Looks for damage in a split unit. Its file has no checksum, and is often copied apart from the
// program. A changed byte that leaves the DWARF well formed can't be noticed.
#pragma once

#include <elfutils/libdw.h>

#include "base/buf.h"
#include "base/error.h"

// Fails unless the entries fill `unit` exactly, and all their strings, addresses and references
// within the unit lead somewhere.
MUST_USE struct error *split_check_unit(Dwarf_Die *root, struct slice unit);
