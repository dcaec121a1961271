// Room on disk for what a reader can't keep in memory.
#pragma once

#include "base/error.h"

// Opens a private file in TMPDIR that has no name, and so is gone once it is closed.
MUST_USE struct error *temporary_open(int *fd);
