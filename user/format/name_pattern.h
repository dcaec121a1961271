// Matches "[OBJECT:]PATTERN" against the names of functions and files, when recording and when
// reading alike.
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/buf.h"

enum name_match {
    MATCH_NONE,
    MATCH_GLOB,
    MATCH_EXACT,
};

// The colon after OBJECT, or NULL. A path may hold colons too, so this is the last one that can't
// be part of the name.
const char *name_find_separator(const char *text);
// The pattern as fnmatch takes it; NULL if it has no wildcard.
const char *name_make_glob(struct arena *arena, const char *name);
// Tries a function's name as it is, and as `name_add_plain` gives it. `glob` is what
// `name_make_glob` made of `wanted`.
enum name_match name_match(const char *wanted, const char *glob, const char *name);
// Whether `wanted` is the file's name up to a dot or dash. `file_name` may be NULL.
bool name_is_library(const char *wanted, const char *file_name);

// Appends a name as people write it when they mean all of its instances: `geo::Box::get` for
// `geo::Box<int>::get<char>`, `app::Box::fmt` for `<app::Box as core::fmt::Debug>::fmt`, and
// `http.Get` for `net/http.Get`.
void name_add_plain(struct buf *out, const char *name);
