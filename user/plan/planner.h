// Decides what to probe and how: files, options and the kernel's features in, plans out. Nothing
// here needs root or a process. A planner is for one thread at a time, and all that it returns
// lives as long as it does.
#pragma once

#include "plan/plan.h"
#include "select/image.h"

struct plan_options {
    struct strings functions, excludes, sources, signatures, headers, marks;
    struct value_options values;
    bool ret_exits_only;  // --exits ret, or a kernel whose uretprobes can trip seccomp
    bool unmoved;         // see `struct code_request`
    bool whole_main_file; // the default is every function of the first file, which is a library
    size_t max_unnamed;   // of the functions not named exactly, take at most this many; 0 is all
    const struct identity *user; // who runs the C compiler; or NULL
    const struct notices *notices;
};

struct skipped_function {
    const char *name, *file, *why;
};

struct planner;

// Reads the headers, and finds every mistake in the options that can be seen without the program.
// What `options` points at must outlive the planner.
MUST_USE struct error *planner_create(const struct plan_options *options, struct planner **planner);
void planner_destroy(struct planner *planner);
DEFINE_GUARD(struct planner *, planner_destroy)

// Those of all the image's files, with HAZARD_ALWAYS, and HAZARD_FORBIDDEN if the options say so.
struct hazards planner_hazards(struct planner *planner, const struct image *image);

// The plan for one of the image's files. Asking again for the same file and main program is cheap
// and gives the same pointer. `*plan` is always set: an error is an option that does not fit a
// function, which was planned without it.
MUST_USE struct error *planner_plan_file(struct planner *planner, const struct image *image,
                                         struct object *object, const struct file_plan **plan);
// Plans every file, up to the first such error.
MUST_USE struct error *planner_plan_image(struct planner *planner, const struct image *image);

// After the first image's files are planned: says what was chosen, which functions were skipped or
// inlined, and which names match nothing yet, with near misses.
void planner_explain(struct planner *planner, const struct image *image);
// Two parts of that. The error tells of all that matches nothing.
void planner_explain_choice(struct planner *planner, const struct image *image);
MUST_USE struct error *planner_check_matches(struct planner *planner, const struct image *image);
// The patterns and marks that have matched nothing in any file so far.
struct strings planner_unmatched(struct planner *planner);
// Each selected function that could not be probed.
const struct skipped_function *planner_skipped(struct planner *planner, size_t *count);
// As an item of a JSON array.
void skipped_function_add_json(struct buf *out, const struct skipped_function *function);
