// Which of a file's functions the command line chooses, and under what names.
#pragma once

#include "plan/planner_state.h"

// Why a function was chosen; a later one outranks an earlier.
enum choice_reason {
    CHOSEN_AS_IMPORT, // a stripped program calls it
    CHOSEN_AS_GROUP,  // by a glob, a source file or the default
    CHOSEN_BY_NAME,
};

struct choice {
    const struct function *function;
    const char *name;
    enum choice_reason reason;
};

typedef VEC(struct choice) choice_list;

// Reads -f, -x, --source and --signature into the planner.
MUST_USE struct error *selection_parse(struct planner *planner);
// Adds the functions that the value planner's options name, which are of no use untraced.
MUST_USE struct error *selection_parse_implied(struct planner *planner);

// Fills the empty list with each chosen function once, by address. An IFUNC gives its
// implementations.
void selection_choose(struct planner *planner, const struct image *image, struct planned_file *file,
                      choice_list *choices);
