// From linkage names to the names that people write.
#pragma once

#include "elf/object.h"

// What a C, C++ or Rust linkage name says of its code.
struct name_traits {
    enum language language;
    bool clone, partial, thunk;
};

struct name_traits name_traits(const char *symbol);

// If the symbol names a part that was split from a function, such as `parse.cold`, returns the
// length of that function's symbol; else 0. A numbered `parse.cold.1` is such a part if gcc made
// it, but a function of its own if clang did, so for that it sets `*doubtful`.
size_t name_split_parent(const char *symbol, bool *doubtful);

// The length of the symbol without what compilers append after a dot, such as `.isra.0`.
size_t name_length_without_suffixes(const char *symbol);

// Appends the name that object_function_name() promises. What can't be demangled stays as it is.
void name_add_source(struct buf *out, const char *symbol, enum language language);
// Appends a C++ symbol demangled in full, but for its result type and any suffix. Appends nothing
// and returns false for any other symbol.
bool name_add_with_parameters(struct buf *out, const char *symbol);
