// What a file's signal handlers do, as far as they can be found.
#pragma once

#include "code/cfg.h"

// A function that may be a signal's handler and throws a C++ exception, or NULL. It is sought among
// those whose address is taken where a handler is set. `scratch` is the file's.
const struct function *find_throwing_handler(struct cfg *scratch);
