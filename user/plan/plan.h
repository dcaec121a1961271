// What to probe and how: files, options and the kernel's features in, sites out. Nothing here needs
// root or a process. All that is returned lives as long as the planner.
#pragma once

#include "values/values.h"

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

enum site_kind {
    SITE_KIND_ENTRY,
    SITE_KIND_LOOP,
    SITE_KIND_URETPROBE,
    SITE_KIND_RETURN,
    SITE_KIND_TAIL_CALL,
    SITE_KIND_INDIRECT_JUMP, // the event's `target` is where to, less the site's own address
    SITE_KIND_MARK,

    // Hooks on the language runtime. For the first three, `target` is the new stack pointer.
    SITE_KIND_SWITCH,
    SITE_KIND_LONGJMP,
    SITE_KIND_UNWIND,
    SITE_KIND_THREAD_EXIT, // the thread begins to unwind, for pthread_exit or cancellation
    SITE_KIND_GO_PANIC,
    SITE_KIND_GO_RECOVER, // `goroutine` goes on, and its calls below `frame` are over
    SITE_KIND_GO_FATAL,   // nothing recovered the goroutine's panic
    SITE_KIND_GO_EXIT,    // runtime.Goexit
    SITE_KIND_LOADER,     // the list of libraries has changed
};

struct function_plan;

// One probe. In Go code its read list sets `goroutine` (the id, or 0 on a system stack) and makes
// `frame` relative to the top of the goroutine's stack, which moves.
struct site {
    uint32_t id; // from 0, in the order made
    enum site_kind kind;
    uint64_t address, offset;  // in the file
    uint64_t semaphore_offset; // of a USDT probe's counter in the file, or 0
    bool stepped;
    bool go;
    struct site_spec spec;                // complete but for `first_op`
    const struct read_op *ops;            // `spec.op_count` of them
    const struct capture *capture;        // entries, uretprobes, returns and marks have one
    const struct function_plan *function; // NULL for marks and hooks
    const char *mark_name;
    const struct hook *hook; // for decode/thrown.h
};

struct site_list {
    const struct site *const *items;
    size_t count;
};

// An entry's `target` is the return address if the function has `program_calls_only`.
struct function_plan {
    uint32_t id; // from 0, in the order made
    const char *name;
    const char *signature; // NULL if there is no type information
    struct source_position position;
    struct object *object;
    const struct function *function;
    bool named;              // asked for by its exact name, so never muted
    bool program_calls_only; // chosen as a stripped program's import: other callers are left out
    bool inlined;            // some of its calls were inlined, and can't be seen

    const struct site *entry;
    struct site_list loops; // those of a .part clone may lie in the function that it is part of
    const struct site *uretprobe; // NULL if one is never safe
    struct site_list exits; // used where the uretprobe is not; some may lie in its .part clone
    unsigned unsafe_with;   // see `struct code_plan`
    const char *reason;
};

struct file_plan {
    struct object *object;
    const struct function_plan *const *functions;
    size_t function_count;
    struct site_list marks;
    struct site_list hooks;    // wanted only while the process has a function probed
    const struct site *loader; // always wanted; NULL unless the file holds a loader
};

// The files of one process. The objects must outlive the planner.
struct image {
    struct object *const *objects; // the main program first
    size_t count;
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

static inline bool function_uses_uretprobe(const struct function_plan *function, unsigned hazards) {
    return function->uretprobe && !(function->unsafe_with & hazards);
}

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
