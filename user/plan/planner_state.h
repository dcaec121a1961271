// The planner's state, shared by the files that implement planner.h.
#pragma once

#include "base/map.h"
#include "plan/planner.h"
#include "select/programs.h"
#include "select/selection.h"
#include "values/op_list.h"

typedef VEC(const struct site *) site_vec;

struct mark {
    enum mark_kind {
        MARK_LINE,
        MARK_ADDRESS,
        MARK_OFFSET,
        MARK_USDT,
    } kind;
    const char *text; // as typed
    const char *name; // as the records call it; NULL if that is each USDT probe's own
    const char *file; // a source file,
    unsigned line;
    struct pattern function;      // or a function, or for an address just its OBJECT,
    uint64_t offset;              // and the offset or the address,
    const char *provider, *probe; // or two globs
    struct mark_values values;
    bool matched;
};

// What has been learnt of one file, for whichever programs load it.
struct planned_file {
    struct object *object;
    struct debug_info *debug_info;
    struct code *code;
    bool searched;                // its code has been searched for hazards
    const char *evidence;         // its name and why it has hazards, for people; or NULL
    bool types_told;              // see plan/type_notices.h
    unsigned goroutine_id_offset; // in Go's `g`; 0 until it is needed

    // These sites depend on no main program.
    const struct file_plan *idle_plan;              // only marks; NULL until it is needed
    const struct file_plan *shadow_stack_idle_plan; // the same for a process that has one
    struct site_list marks, hooks;
    bool has_hooks;
    struct map semaphores; // each marked `struct usdt_probe` that has one, by address

    struct map functions; // `struct planned_function`, by address
    struct map choices;   // `struct file_choice`, by the main program that it depends on
};

struct planner {
    struct plan_options options;
    struct arena arena;
    struct declarations *declarations;
    struct value_planner *values;

    struct selection selection;
    struct programs programs;
    VEC(struct mark) marks;
    struct text_map inlined_names; // the functions whose inlined copies have marks
    pattern_list stacks;           // of --stack

    struct map files; // `struct planned_file`, by object
    uint32_t site_count, function_count;
    size_t op_count;                // in all distinct read lists
    struct map read_lists;          // the set of their digests
    size_t unnamed_count;           // planned functions that are not named exactly
    size_t left_out, left_out_told; // functions, in all plans; and those that the user was told of
    bool has_large_selection;       // one that --max-overhead cuts, whether or not it was cut here
    struct map explained;           // the main programs whose choice the user was told of
    unsigned untyped_told, folded_told; // notices; see plan/type_notices.h
    unsigned unreadable_told;           // and those of plan/site_filters.c
    VEC(struct skipped_function) skipped;
    struct error *option_error; // the first one met in the file that is being planned
};

struct planned_file *planner_file(struct planner *planner, struct object *object);
// Where the Go runtime of this file keeps the id of a goroutine.
unsigned planner_goroutine_id_offset(struct planned_file *file);
// Whether the default gives the image's main program any functions.
bool planner_uses_default(struct planner *planner, const struct image *image);
// The plan made for this file, or NULL if there is none yet.
const struct file_plan *planner_known_plan(struct planner *planner, const struct image *image,
                                           struct object *object);
// Takes over an error that says why an option does not fit, if it is not NULL.
void planner_note_option_error(struct planner *planner, struct error *error);
void planner_skip(struct planner *planner, const struct planned_file *file, const char *name,
                  const char *why);
