// The state of the planner of values, for the files of this folder. Others use values.h.
#pragma once

#include "values/filters.h"
#include "values/value_rules.h"
#include "values/values.h"

struct value_planner {
    // These two are those of the file in hand. Before the first file, they hold the rules.
    struct arena arena;
    struct shaper shaper;
    const struct object *file;
    struct map other_files; // `struct file_values`, by object
    uint64_t capture_max;
    bool vectors, outputs;
    struct declarations *declarations;
    VEC(struct rule) rules; // in the order of `enum rule_kind`
    struct filter_rules filters;
    VEC(const char *) functions;
};

// Keeps the first error of a rule that names its function exactly.
static inline void keep_rule_error(struct error **first, struct error *error,
                                   enum name_match match) {
    if (error && !*first && match == MATCH_EXACT)
        *first = error;
    else if (error)
        error_destroy(error);
}
