// What a walk over a run yields. A `struct slice` here is a JSON value (format/json_scan.h). All
// text is hostile: escape it for wherever it goes.
#pragma once

#include "base/vec.h"
#include "format/record.h"

// Functions, threads and processes live as long as the walk, and keep their `index` after a rewind.
// What their own lines say may be filled in after their first call.
struct traced_function {
    size_t index;      // 0, 1, … in order of appearance
    const char *name;  // `fn`
    const char *label; // the name, with "#2", "#3", … for further functions of that name
    uint32_t alt;
    const char *file, *symbol, *source, *signature; // or NULL
    const char *also; // the first of the functions that were folded into its code; or NULL
    uint64_t also_count;
    uint64_t line;
    uint64_t cost; // nanoseconds that its probes add to a call
    bool muted;
    // If it is a part of an async function: that one, whose calls are futures. Else NULL.
    struct traced_function *async;
    // All its calls, recorded or not; known at the end. NULL if the record has no such totals, or
    // if the walk's filters can't be applied to them or do not select the function.
    const struct function_stats *totals;
};

// Whether it was traced without types. A record with no `fn` lines does not say.
static inline bool function_shows_registers(const struct traced_function *function) {
    return function->file && !function->signature;
}

// For a recorder, to describe a call as reports will. `signature` is NULL if it has no types.
static inline struct traced_function traced_function_of(const char *name, const char *signature) {
    return (struct traced_function){
        .name = name, .label = name, .file = "", .signature = signature};
}

struct traced_process {
    size_t index;
    uint64_t pid;
    uint64_t exit_time; // 0 unless it was seen to end
    const char *name;   // or NULL
};

struct traced_thread {
    size_t index;      // SIZE_MAX for a waker whose process was not traced
    const char *label; // "pid.tid"; "" if unknown
    uint64_t pid, tid;
    const char *name; // or NULL
    struct traced_process *process;
};

enum outcome {
    OUTCOME_IN_FLIGHT, // no exit, so far or at all
    OUTCOME_RESULT,
    OUTCOME_RAISED,
    OUTCOME_UNKNOWN, // it ended unseen
};

// "in_flight", "result", "raised", "unknown"
const char *outcome_name(enum outcome outcome);

// What a call has besides, if it stands for all the polls of a future or coroutine.
struct traced_future {
    uint64_t number; // 0 for any other call
    // From the exit on.
    uint64_t polls, busy; // the rest of its duration was spent suspended
    bool running;         // it is in flight within a poll
};

// Valid from its entry until the step after its exit, and for as long as a call beneath it is.
struct traced_call {
    const struct traced_function *function;
    const struct traced_thread *thread;
    struct traced_call *parent;    // or NULL
    struct traced_call *recursion; // its nearest caller that is the same function, or NULL
    void *user;                    // NULL at entry; for whoever walks
    uint64_t serial;               // 0, 1, … in order of entry, also across appended runs
    uint64_t id, goroutine;        // as in `struct record`
    uint64_t task;                 // the number of the outermost future that it is or is in; or 0
    struct traced_future future;
    uint64_t start;     // nanoseconds since 1970
    uint32_t depth;     // 0 with no parent
    int cpu;            // -1 if unknown
    bool entry_missing; // only its `out` line was read, so `start` is an estimate
    struct slice entry; // its whole `in` line
    struct slice id_json, args, kwargs, tag, literal;
    const struct traced_stack *stack; // with --stack, from the function itself outwards; or NULL

    // From the exit on. A call in flight lasts to the end of its process, or of its run.
    enum outcome outcome;
    bool failed;             // raised, or marked by --fail-if
    bool selected;           // it passes the filters
    bool has_duration;       // false where `duration` is only a bound: in flight, or ended unseen
    uint64_t duration, self; // nanoseconds; `self` is less the traced calls directly beneath
    // `duration`, less that of the selected calls of the same function beneath it. A sum of these
    // counts the time of a recursion once.
    uint64_t unnested;
    uint64_t blocked, queued; // of `duration`, asleep and waiting for a CPU
    // `r`, `x` or `why`, by the outcome, and its line's `literal`. Only during the exit's step.
    struct slice value, value_literal;
    struct slice outputs, error_number; // likewise, `o` and `errno`; or absent
    struct slice error;                 // and `err`
};

static inline uint64_t call_suspended(const struct traced_call *call) {
    return call->future.number ? call->duration - call->future.busy : 0;
}

// Also where the parent's own lines are not in the input.
struct slice call_parent_id(const struct traced_call *call);

// A place in the code. Its function is not one of `run_facts.functions`, and has an index of its
// own.
struct traced_frame {
    size_t index;
    const struct traced_function *function;
    const char *source; // or NULL
    uint64_t line;      // or 0
    bool inlined;       // into its caller
};

// What a `frames` line says, from the innermost frame outwards. It lives as long as the walk.
struct traced_stack {
    const struct traced_frame *frame;
    const struct traced_stack *caller; // or NULL
    size_t index;
};

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_SLEEP,
    ACTIVITY_DISK,
    ACTIVITY_QUEUED, // ready to run, but without a CPU
    ACTIVITIES,
};

// "running", "sleep", "disk", "queued"
const char *activity_name(enum activity activity);

// A `sample` or `wait` line.
struct sample {
    enum activity activity;
    const struct traced_stack *stack; // or NULL
    uint64_t start, duration;         // a wait is cut to --since and --until
    uint64_t count;                   // above 1 for short waits that were summed
    struct slice tag;
    const char *syscall;               // or NULL
    const struct traced_thread *waker; // or NULL
    bool open;                         // the wait had not ended
};

struct muted_function {
    const struct traced_function *function;
    uint64_t time, calls;
};

// A file with selected functions that have no probes, because of their cost.
struct unprobed_file {
    const char *path;
    uint64_t functions;
    uint64_t restated; // what the current part's `again` lines add up to
    bool unplanned;    // it is a program of which nothing was probed, or even counted
};

// What a walk has seen so far, whatever the filters.
struct run_facts {
    const char *path;
    const char *run, *host, *cluster; // of the latest `meta` line, or NULL
    uint64_t node, part;
    uint64_t runs;                  // more than one where runs were appended
    uint64_t first_time, last_time; // 0 if no line has a time
    uint64_t calls, in_flight;      // completed, and not
    uint64_t lost, malformed, gaps, pauses, missing_parts, skipped_lines;
    uint64_t gap_time, paused_time;
    uint64_t sample_hz;             // 0 if the record does not say that sampling was on
    uint64_t samples, lost_samples; // waits too
    uint64_t shortened_stacks;      // that the reader had no room for
    uint64_t endless_gaps;          // those with no `d`, which `gaps` does not count
    const char *endless_gap_why;    // of the first, or NULL
    uint64_t cut_runs;              // that break off before their `end` line
    uint64_t overhead;              // the CPU time that tracing added; 0 if the record does not say
    bool empty;                     // the input has no line at all; known at the end
    // From summary.json, at the end: why the recorder could not write, or NULL; and the failures
    // whose lines are missing, as printable text.
    const char *store_error;
    struct strings missing_failures;
    uint64_t unlisted_failures; // that it only counts
    bool recording;             // it still is, so `last_time` ends up as the present
    bool ended;                 // the latest run has its `end` line
    uint64_t counted_calls;     // by `totals` lines; known at the end
    uint64_t counted_until;     // the time of the latest of those lines
    bool totals_unused;         // the walk's filters can't be applied to them
    // The flight recorder's `window` lines, and what they say.
    struct window_facts {
        bool in_use; // it may not have written one yet
        uint64_t count, time, full;
        uint64_t failed, suppressed;
    } windows;
    uint64_t unlisted_processes;
    VEC(const char *) filters; // the options that kept calls out of the record, each once
    VEC(struct muted_function) muted;
    VEC(struct unprobed_file *) unprobed;
    VEC(struct traced_function *) functions; // by index
    VEC(struct traced_thread *) threads;
    VEC(struct traced_process *) processes;
};
