// Decides what to probe and how: files, options and the kernel's features in, plans out. Nothing
// here needs root or a process. A planner is for one thread at a time, and all that it returns
// lives as long as it does.
#pragma once

#include "plan/plan.h"
#include "select/image.h"

enum {
    // With `slow_links`, the most functions of the whole run, besides those named exactly.
    SLOW_LINK_FUNCTIONS = 50,
    // As `max_sites` under --max-overhead. Placing and removing them takes a quarter of a second.
    DEFAULT_MAX_SITES = 24000,
};

struct plan_options {
    struct strings functions, excludes, sources, signatures, headers, marks;
    struct strings stacks; // the functions whose calls are recorded with their callers
    struct value_options values;
    bool ret_exits_only;          // --exits ret, or a kernel whose uretprobes can trip seccomp
    bool shadow_stack_uretprobes; // see `struct features`
    bool no_calls;                // the default selects nothing
    bool only_listing;            // the read lists need not fit in the kernel's table
    bool unmoved;                 // see `struct code_request`
    bool whole_main_file; // the default is every function of the first file, which is a library
    // In each file, the functions that are not named exactly take at most this many probe sites,
    // the best ranked first. A selection that is too large to be taken whole gets only a part of
    // them. 0 is no limit.
    size_t max_sites;
    bool slow_links;        // the kernel has no multi-uprobe links: see SLOW_LINK_FUNCTIONS
    bool all_programs;      // the default applies to shells, build tools and installed programs too
    struct strings command; // of `tracer run`; the programs that it names get the default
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

// Whether anything could ever be selected in a process that has just started this image's program.
// If not, it needs no gate until its next exec. It searches no code. The answer holds for each
// process that has the same program and role, unless LD_PRELOAD or the like gives it other files.
bool planner_wants_program(struct planner *planner, const struct image *image);

// The hazards of all the image's files, with HAZARD_ALWAYS, and HAZARD_FORBIDDEN if the options say
// so. While no function is selected in the image, nothing is searched and there are none at all.
struct hazards planner_hazards(struct planner *planner, const struct image *image);

// The plan for one of the image's files. Asking again for the same file and main program is cheap
// and gives the same pointer, except that a plan has no hooks until some file of the image has a
// function selected. `*plan` is always set: an error is an option that does not fit a function,
// which was planned without it.
MUST_USE struct error *planner_plan_file(struct planner *planner, const struct image *image,
                                         struct object *object, const struct file_plan **plan);
// Frees what was learnt of a file that is about to be closed. Its plans stay, but none of their
// probes may be in place or have an event still to come: of a function, only its name, signature
// and position and the numbers of its sites can be read from now on.
void planner_forget_file(struct planner *planner, struct object *object);
// Plans every file of the image, and stops at the first option that does not fit.
MUST_USE struct error *planner_plan_image(struct planner *planner, const struct image *image);

// After the first image's files are planned: says what was chosen, which functions were skipped or
// inlined, and which names match nothing yet, with near misses.
void planner_explain(struct planner *planner, const struct image *image);
// After a later program's files are planned: says what the default chose in it, once.
void planner_explain_program(struct planner *planner, const struct image *image);
// At the end of a run: says which programs were passed over, and what else was left out since.
void planner_explain_end(struct planner *planner);
// The names of the programs that ran but got no default, as they only build, start or serve others.
struct strings planner_passed_over(struct planner *planner);
// The part of `planner_explain` that says what was chosen and what was inlined.
void planner_explain_choice(struct planner *planner, const struct image *image);
// Fails if a pattern or a mark matches nothing so far. The error names each, with near misses.
MUST_USE struct error *planner_check_matches(struct planner *planner, const struct image *image);
// The patterns and marks that have matched nothing in any file so far.
struct strings planner_unmatched(struct planner *planner);
// Each selected function that could not be probed.
const struct skipped_function *planner_skipped(struct planner *planner, size_t *count);
// Appends the function as an item of a JSON array.
void skipped_function_add_json(struct buf *out, const struct skipped_function *function);
