// The parts of one recording, for the files of this folder that join them.
#pragma once

#include "follow/follower.h"
#include "follow/overhead.h"
#include "probe/gates.h"
#include "probe/thread_reader.h"
#include "record/affinity.h"
#include "record/recorder.h"
#include "sinks/journal.h"
#include "target/child.h"

// The process that was started or attached to.
struct root {
    pid_t pid;
    struct word_list command;
    // The gates of a started program that come before its own code, for which it was linked ahead.
    unsigned execs, start_up_gates;
    bool ended;
    int status; // a wait status
    uint64_t end_time;
};

struct session {
    const struct recorder_options *options;
    struct notices notices;      // to the log, and on to the user
    pthread_mutex_t notice_lock; // libbpf can speak from other threads
    struct plan_options plan_options;
    struct root root;
    struct child child;

    struct objects *objects;
    struct planner *planner;
    struct probes *probes;
    struct gates *gates;
    struct probe_costs costs;
    struct run *run;
    struct function_table functions;
    struct live *live;
    struct journal journal;
    struct follower *follower;
    struct overhead overhead;
    struct affinity affinity;
    struct attach_survey *survey;       // NULL unless one is going on
    struct thread_reader *hung_threads; // for --hang-after, or NULL

    uint64_t started, drained;
    bool paused;
    struct loss_counts losses_seen;
    struct map dying;         // processes whose fatal signal has been recorded
    struct text_map problems; // those that have been told
    uint64_t gaps, muted;
    uint64_t last_hang,
        hangs_shown; // the newest call that was reported as hung; how many were shown
};

// ---- events.c: from the kernel's rings to the record ----

// Takes the events up to that time.
void session_take_events(struct session *session, uint64_t until);
// Takes all that has happened so far, and accounts for what was lost.
void session_drain(struct session *session);
// Serves the threads that wait at gates.
void session_serve_gates(struct session *session);
// Counts as lost whatever no line has yet, at the end of the recording.
void session_settle_losses(struct session *session);

// ---- lifecycle.c: processes ----

void session_apply_control(struct session *session, const struct control_event *event);
// Brings the process of a gate's event up to date. Returns whether calls may have been missed,
// unless the thread waited.
bool session_apply_gate(struct session *session, const struct control_event *event);
// Follows the listed processes and, unless told not to, their descendants.
void session_adopt(struct session *session, pid_list *pids);
// Looks at every process again: while nothing is recorded, no gate tells of a library.
void session_find_new_libraries(struct session *session);
// Makes up for process events that the kernel could not deliver.
void session_rescan(struct session *session, uint64_t since);
// Says once what went wrong with a process, and destroys the error, if any.
void session_tell_problem(struct session *session, struct error *error);

enum gap_end {
    GAP_CLOSED, // the probes are in place now
    GAP_LASTING,
};

void session_add_gap(struct session *session, pid_t pid, uint64_t since, enum gap_end end,
                     const char *why);

// ---- steering.c: changes of course ----

void session_pause(struct session *session);
void session_resume(struct session *session);
void session_limit_overhead(struct session *session, uint64_t now);

// ---- attach.c: where the threads were ----

void session_begin_survey(struct session *session);
// Once the survey is done, or with `wait` in any case: records and shows what it found, and says
// that the tracer is attached.
void session_end_survey(struct session *session, bool wait);

// ---- hangs.c ----

void session_watch_hangs(struct session *session, uint64_t now);

// ---- summary.c ----

// The answer to `tracer ctl`.
void session_add_status(const struct session *session, const char *state, struct buf *out);
// Ends the record, writes the run's other files, and says where they are.
MUST_USE struct error *session_conclude(struct session *session);

// 128+N after signal N.
int exit_code_of(int wait_status);
