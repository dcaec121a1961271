// The code in which a call goes on after a tail call.
#pragma once

#include "base/arena.h"
#include "code/code.h"

// The function of the same file that the exit jumps straight to, or NULL. Where the file does not
// say that there is one, as in a stripped musl, it is made in `arena` from the code.
const struct function *tail_callee(struct arena *arena, struct object *object,
                                   const struct code_exit *way);
