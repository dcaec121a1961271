// What a function's name says of where it belongs, found quickly enough to ask it of every symbol.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

// Whether the first `length` bytes of `name` are one of the words in `list`, which has single
// spaces between them. A word that ends in `*` matches any name that starts with the rest of it.
bool is_listed(const char *list, const char *name, size_t length);

// What the start of a mangled C++ name shows. All zeros for any other symbol.
struct cxx_outline {
    struct slice scope; // the outermost namespace or class; empty if it has none
    bool instance;      // of a template
    bool special;       // a constructor, a destructor or an operator
};

struct cxx_outline cxx_outline_of(const char *symbol);

// The crate of a Rust function's type or module, and that of its trait: `app` and `core` for
// `<&app::Stack as core::fmt::Debug>::fmt`. Empty if there is none.
struct slice rust_crate_of(const char *name);
struct slice rust_trait_crate_of(const char *name);
