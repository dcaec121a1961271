// One thing that happened in a recording: what its sinks are told, and what a line of the record
// says. An event owns nothing that it points at.
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "format/goroutine.h"
#include "format/names.h"
#include "format/stack.h"

struct function_name {
    const char *text;
    struct slice json; // the same as a JSON string
    uint32_t alt;      // 1, 2, … for further functions of that name
    uint32_t index;    // a small number that no other function of the recording has
};

// Each is a JSON value, or empty where the event has none.
struct event_values {
    struct slice args, kwargs, result;
    struct slice error; // the text of a Go error or a Rust `Err` in the result
    struct slice lossy, literal;
    struct slice outputs, error_number; // `o` and `errno`
};

// Where a poll comes in the life of its future, so that any one line tells that.
struct poll_place {
    uint64_t earlier;     // polls
    uint64_t since, busy; // the time from the future's start, and how much of it was in those
    uint64_t parent;      // the future that began it, or 0
    uint64_t drops;       // an unfinished future whose memory is now given up or used again; or 0
    bool late;            // its start was not seen, so these count from the first poll that was
    bool ramp;            // this call makes the coroutine
};

// RECORD_IN, RECORD_OPEN and RECORD_MARK.
struct entry_event {
    uint64_t id, parent, goroutine; // each 0 if there is none
    uint64_t future;                // likewise
    const struct poll_place *poll;  // or NULL
    uint32_t cpu;
    const char *mark_name;
    bool inlined; // the mark is at the start of an inlined copy of that function
    const struct numbered_stack *stack; // of its callers, or NULL
    struct event_values values;
    struct slice tag, snapshots; // JSON, or empty
    struct slice held_snapshots; // under --last: what `snapshots` names, not yet stored
};

// RECORD_OUT. It has a result, or else one of the two texts.
struct exit_event {
    uint64_t id, duration;
    uint64_t blocked, queued; // the parts of `duration` spent asleep, and waiting for a CPU
    struct event_values values;
    struct slice raised, why; // plain text
    bool failed;
    bool done; // it is the last poll of its future
};

static inline bool exit_is_failure(const struct exit_event *exit) {
    return exit->failed || exit->raised.length;
}

// RECORD_TOTALS: all of a function's calls that have ended. The times leave out those that ended
// unseen.
struct totals_event {
    uint64_t calls, raised, unknown, failed;
    uint64_t duration, self, min, max;
    uint64_t unnested;      // `duration`, with a recursion's time counted once
    struct slice histogram; // JSON
};

// RECORD_WINDOW: the flight recorder writes what it holds. The counts are of what it left out since
// the last time.
struct window_event {
    const char *why;   // a WINDOW_*
    uint64_t duration; // how far back it reaches
    uint64_t calls, failed;
    uint64_t suppressed; // failures and hangs that the limit against storms gave no window
    bool full;           // it would reach further back with more memory
};

// RECORD_FN.
struct function_event {
    const char *file, *symbol;
    const char *source, *signature; // or NULL
    const char *async;              // the async function that it is a part of, or NULL
    struct strings also;
    unsigned line;
    uint64_t cost;
};

enum process_change {
    PROCESS_ATTACHED,
    PROCESS_FORKED,
    PROCESS_EXECUTED,
    PROCESS_THREAD_NAMED,
    PROCESS_SIGNALLED,
    PROCESS_EXITED,
    // These have no line.
    PROCESS_THREAD_EXITED,
    PROCESS_VANISHED, // it is gone, and its exit was not seen
};

// RECORD_PROC.
struct process_event {
    enum process_change change;
    const char *name;
    uint32_t parent;
    const char *program, *directory; // the directory is NULL if it is unknown
    struct strings command;
    const char *signal; // its name, or NULL
    int exit_code;
    // Of a fatal signal; each may be NULL.
    const struct thread_stack *stack;
    const uint64_t *fault_address;
    bool stack_overflow;
};

// RECORD_SAMPLE and RECORD_WAIT: what a thread did for `duration`.
struct time_event {
    uint64_t duration;
    uint64_t parent, goroutine;   // each 0 if there is none
    struct slice tag;             // JSON, or empty
    struct numbered_stack *stack; // NULL only for a wait
    // The rest are for waits.
    const char *state;             // a STATE_*
    const char *syscall;           // or NULL
    uint32_t waker_pid, waker_tid; // 0 if it is unknown
    uint64_t count;                // of the short waits that it sums; 0 for a single one
    bool open;                     // it is still going on
};

// What made a call or a process fail.
struct failure {
    const char *cause; // "SIGFPE", "std::out_of_range: past the end", "open_db returned -2"
    bool fatal;        // it ends the process
};

struct event {
    enum record_kind kind; // RECORD_UNKNOWN for one that only tells of a failure
    uint64_t time;
    uint32_t pid, tid; // each 0 if it is about none
    const struct function_name *function;
    const struct failure *failure; // or NULL
    union {
        struct entry_event entry;
        struct exit_event exit;
        struct function_event fn;
        struct process_event proc;
        struct totals_event totals;
        struct window_event window;
        struct time_event spent;
        const struct numbered_stack *frames;
        struct {
            const char *run, *host, *cluster;
            uint64_t node, part;
            struct strings filters;
            unsigned sample_hz; // 0 if sampling is off
        } meta;
        struct {
            const char *thread_name;
            const struct thread_stack *stack;
            const struct goroutine_stack *goroutine; // instead of the others
        } stack;
        struct {
            uint64_t id, duration;
            const struct thread_stack *stack; // or NULL
        } hang;
        struct {
            uint64_t duration; // 0 if it lasts
            const char *why;
        } gap;
        struct {
            uint64_t calls, rate;
        } muted;
        struct {
            const char *file;
            uint64_t count; // of its functions; 0 if they were not even counted
        } unprobed;
        struct {
            struct strings command;
            int exit_code;
            const struct slice *out, *err; // NULL unless they were captured
        } exec;
        struct {
            uint64_t calls, in_flight, lost, overhead;
            uint64_t unlisted_processes;
        } end;
        struct {
            uint64_t count;        // RECORD_LOST and RECORD_SKIPPED
            uint64_t lost_samples; // RECORD_LOST: samples and waits
        };
    };
};

// How a RECORD_SKIPPED line begins. Its count follows.
#define SKIPPED_LINE_START LINE_START("skipped") MEMBER(KEY_LINES)

// Appends the event's line, if it has one. Its time must be on the wall clock.
void event_add_line(struct buf *out, const struct event *event);
// Appends a line that `event_add_line` made earlier, marked as a repetition.
void event_repeat_line(struct buf *out, struct slice line);
// Appends an `in` line that `event_add_line` made earlier, as an `open` line.
void event_restate_entry(struct buf *out, struct slice line);
