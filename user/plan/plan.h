// Where probes go and what they read: the data that planner.h makes. Nothing that can be reached
// from a plan changes once the planner has returned it, so any thread may read one while the
// planner goes on. The exception is an `object`, which reads its parts on first use: other threads
// may ask only for its path, its descriptor and whether it is unchanged.
#pragma once

#include "values/values.h"

// `target`, `frame` and `goroutine` below are members of the event that a site's probe sends.
enum site_kind {
    SITE_KIND_ENTRY,
    SITE_KIND_LOOP,
    SITE_KIND_URETPROBE,
    SITE_KIND_RETURN,
    SITE_KIND_TAIL_CALL,
    SITE_KIND_INDIRECT_JUMP, // the event's `target` is where to, less the site's own address
    SITE_KIND_NEW_FRAME,     // `target` is the frame of a new C++ coroutine, `coroutine_name`
    SITE_KIND_MARK, // with SITE_LOOP, it only hides the next hit of another, and has no capture

    // Hooks on the language runtime. For the first three, `target` is the new stack pointer.
    SITE_KIND_SWITCH,
    SITE_KIND_LONGJMP,
    SITE_KIND_UNWIND,
    SITE_KIND_THREAD_EXIT, // the thread begins to unwind, for pthread_exit or cancellation
    SITE_KIND_GO_PANIC,
    SITE_KIND_GO_RECOVER, // `goroutine` goes on, and its calls below `frame` are over
    SITE_KIND_GO_FATAL,   // nothing recovered the goroutine's panic
    SITE_KIND_GO_EXIT,    // runtime.Goexit
    SITE_KIND_GO_START, // `goroutine` starts the one whose id is `target` and whose `g` is `frame`
};

struct function_plan;

// One probe. In Go code its read list sets `goroutine` (the id, or 0 on a system stack) and makes
// `frame` relative to the top of the goroutine's stack, which moves.
struct site {
    uint32_t id; // from 0, in the order made
    enum site_kind kind;
    uint64_t address, offset;  // in the file
    uint64_t semaphore_offset; // of a USDT probe's counter in the file, or 0
    uint64_t semaphore_alias;  // if not 0, place the probe only once this address is read-only
    bool stepped;              // the kernel can't emulate the instruction, which makes a hit dear
    bool go;                   // it is in Go code
    struct site_spec spec;     // complete but for `first_op`
    struct site_filter filter; // not used without --where and --under
    const struct read_op *ops; // its read list, and then its filter list
    const struct capture *capture;        // entries, uretprobes, returns and marks have one
    const struct function_plan *function; // NULL for marks and hooks
    const char *mark_name;
    const char *coroutine_name; // a mark that has one is an inlined ramp, and is like a new frame
    bool frees_frame;           // a coroutine ends at this exit by jumping to `operator delete`
    bool inlined; // the mark is at the start of an inlined copy of the function `mark_name`
    const struct throw_capture *throw_capture; // for decode/thrown.h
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
    struct strings also;   // the other functions that were folded into this code
    struct source_position position;
    struct object *object;
    const struct function *function;
    uint32_t rank;           // the lowest is kept longest; see select/ranking.h
    bool named;              // asked for by its exact name, so never muted
    bool program_calls_only; // chosen as a stripped program's import: other callers are left out
    bool inlined;            // some of its calls were inlined, and can't be seen

    struct coroutine coroutine;
    const struct function_filter *filter; // NULL if the run has no --where or --under

    const struct site *entry;
    // Loops to its entry, and new frames. A .part clone's may lie in the function that it is part
    // of.
    struct site_list inner;
    const struct site *uretprobe; // NULL if one is never safe
    struct site_list exits; // used where the uretprobe is not; some may lie in its .part clone
    unsigned unsafe_with;   // see `struct code_plan`
    const char *reason;     // for people: why its exits are of this kind
};

struct file_plan {
    struct object *object;
    const struct function_plan *const *functions;
    size_t function_count;
    // Selected functions that were not planned, because of their cost. Their DWARF is not read, so
    // under the default a few may not be the program's own after all.
    size_t left_out;
    struct site_list marks; // by address, and there in the order in which the program passes them
    struct site_list hooks; // wanted only while the process has a function probed
};

static inline bool function_uses_uretprobe(const struct function_plan *function, unsigned hazards) {
    return function->uretprobe && !(function->unsafe_with & hazards);
}
