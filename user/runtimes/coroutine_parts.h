// The functions into which compilers split a Rust `async fn` or a C++ coroutine.
#pragma once

#include "base/buf.h"
#include "types/prototype.h"

enum coroutine_part {
    COROUTINE_NONE,
    COROUTINE_RAMP,    // C++: what the source calls. It makes the frame, and may run the start
    COROUTINE_BODY,    // called for each poll or resumption; gcc's also destroys the frame
    COROUTINE_DESTROY, // clang's
    COROUTINE_HELPER,  // Rust's function that only packs the arguments; gcc's way to the destroyer
};

struct coroutine {
    enum coroutine_part part;
    const char *name; // of the source's function; NULL with COROUTINE_NONE
};

// What the suffix of a function's name says that it is, and in `*source` the name without that. A
// Rust closure has the same suffix as a body: see `prototype_is_async_fn`.
enum coroutine_part coroutine_part_by_name(const char *name, struct slice *source);
// False of most symbols whose names have no such suffix, without demangling them.
bool coroutine_symbol_may_be_part(const char *symbol);
// The symbol of the ramp that belongs to a C++ body's symbol; empty for any other.
struct slice coroutine_ramp_symbol(const char *symbol);

// Whether it is the body of a Rust `async fn`, and not of a block or closure. It may be NULL.
bool prototype_is_async_fn(const struct prototype *prototype);
// Whether it is the function that makes the future of an `async fn`.
bool prototype_makes_own_future(const struct prototype *prototype);
