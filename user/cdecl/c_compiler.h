// Has the C compiler check headers and expand their macros and includes.
#pragma once

#include "base/buf.h"
#include "base/identity.h"
#include "base/vec.h"

// Appends the text of `headers`, one after another. Each is a path, or a name on the include path.
// The compiler is $CC, else the first there is of cc, gcc and clang; it runs as `user` if not NULL.
// An error holds the compiler's own messages.
MUST_USE struct error *c_compiler_expand(struct strings headers, const struct identity *user,
                                         struct buf *text);
