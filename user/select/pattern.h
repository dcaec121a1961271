// "[OBJECT:]PATTERN": how people name functions on the command line.
#pragma once

#include "base/arena.h"
#include "elf/object.h"
#include "format/name_pattern.h"

struct pattern {
    const char *text;   // as typed
    const char *object; // NULL if any will do
    const char *name;
    const char *glob;                      // for fnmatch; NULL if the name has no wildcard
    const char *clue;                      // text that the linkage name of any exact match holds
    bool matched, matched_outside_runtime; // so far; set by select/selection.c
    bool inlined;                          // it names a function of which inlined copies were found
};

typedef VEC(struct pattern) pattern_list;

// `text` must outlive the pattern.
MUST_USE struct error *pattern_parse(struct arena *arena, const char *text,
                                     struct pattern *pattern);

// Whether its OBJECT, if it has one, names this file.
bool pattern_covers(const struct pattern *pattern, const struct object *object);
// The best match among the function's source and linkage names, and which of its symbols gave it.
// A name also matches without its template arguments or Go import path; see `name_add_plain`.
enum name_match pattern_match_function(const struct pattern *pattern, struct object *object,
                                       const struct function *function, size_t *symbol);

// The file's name without its directory.
const char *object_short_name(const struct object *object);
// Whether the path leads to this very file.
bool object_is_at(const struct object *object, const char *path);
