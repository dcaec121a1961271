// Shows where the mistake is in something that the user typed.
#pragma once

#include <stddef.h>

#include "base/error.h"

// Adds the line of `text` that holds `position`, and a caret below that place.
MUST_USE struct error *error_show_position(struct error *error, const char *text, size_t position);
