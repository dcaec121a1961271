// The kinds of line in a record, and their keys, for the writer and the readers alike.
// docs/format.md says what each means.
#pragma once

enum {
    RECORD_VERSION = 1
};

#define KIND_IN "in"
#define KIND_OUT "out"

// Each kind, and the value of its `p`.
#define RECORD_KINDS(KIND)                                                                         \
    KIND(RECORD_IN, KIND_IN)                                                                       \
    KIND(RECORD_OUT, KIND_OUT)                                                                     \
    KIND(RECORD_OPEN, "open")                                                                      \
    KIND(RECORD_MARK, "mark")                                                                      \
    KIND(RECORD_META, "meta")                                                                      \
    KIND(RECORD_FN, "fn")                                                                          \
    KIND(RECORD_PROC, "proc")                                                                      \
    KIND(RECORD_STACK, "stack")                                                                    \
    KIND(RECORD_HANG, "hang")                                                                      \
    KIND(RECORD_FRAMES, "frames")                                                                  \
    KIND(RECORD_SAMPLE, "sample")                                                                  \
    KIND(RECORD_WAIT, "wait")                                                                      \
    KIND(RECORD_LOST, "lost")                                                                      \
    KIND(RECORD_GAP, "gap")                                                                        \
    KIND(RECORD_MUTED, "muted")                                                                    \
    KIND(RECORD_UNPROBED, "unprobed")                                                              \
    KIND(RECORD_TOTALS, "totals")                                                                  \
    KIND(RECORD_WINDOW, "window")                                                                  \
    KIND(RECORD_PAUSED, "paused")                                                                  \
    KIND(RECORD_RESUMED, "resumed")                                                                \
    KIND(RECORD_ROTATED, "rotated")                                                                \
    KIND(RECORD_EXEC, "exec")                                                                      \
    KIND(RECORD_END, "end")                                                                        \
    KIND(RECORD_SKIPPED, "skipped")

enum record_kind {
    RECORD_UNKNOWN, // an object with no `p`, or one that this version doesn't know
#define KIND(kind, name) kind,
    RECORD_KINDS(KIND)
#undef KIND
    RECORD_KIND_COUNT,
};

// By kind. That of RECORD_UNKNOWN is empty.
extern const char *const record_kind_names[RECORD_KIND_COUNT];

// The `ev` of a `proc` line.
#define EV_ATTACH "attach"
#define EV_FORK "fork"
#define EV_EXEC "exec"
#define EV_THREAD "thread"
#define EV_SIGNAL "signal"
#define EV_EXIT "exit"

// The `state` of a `wait` line.
#define STATE_SLEEP "sleep"
#define STATE_DISK "disk"
#define STATE_QUEUED "queued"

// The `fn` of an innermost frame that stands for time in the kernel, or in the tracer's probes.
#define FRAME_KERNEL "[kernel]"
#define FRAME_TRACER "[tracer]"

// The `why` of a `window` line.
#define WINDOW_FAILURE "failure"
#define WINDOW_HANG "hang"
#define WINDOW_DUMP "dump"
#define WINDOW_END "end"

// They are macros so that they can be joined to other text when the program is compiled.
#define KEY_A "a"
#define KEY_ADDR "addr"
#define KEY_AGAIN "again"
#define KEY_ALSO "also"
#define KEY_ALT "alt"
#define KEY_ASYNC "async"
#define KEY_BLOCKED "blocked"
#define KEY_BUSY "busy"
#define KEY_CALL "call"
#define KEY_CALLS "calls"
#define KEY_CI "ci"
#define KEY_CLUSTER "cluster"
#define KEY_CMD "cmd"
#define KEY_COST "cost"
#define KEY_CREATED_BY "created_by"
#define KEY_CUT "cut"
#define KEY_CWD "cwd"
#define KEY_D "d"
#define KEY_DEADLOCK "deadlock"
#define KEY_DONE "done"
#define KEY_DROPS "drops"
#define KEY_ERR "err"
#define KEY_ERRNO "errno"
#define KEY_EV "ev"
#define KEY_EXE "exe"
#define KEY_FAIL "fail"
#define KEY_FAILED "failed"
#define KEY_FILE "file"
#define KEY_FILTER "filter"
#define KEY_FN "fn"
#define KEY_FRAMES "frames"
#define KEY_FULL "full"
#define KEY_FUT "fut"
#define KEY_GO "go"
#define KEY_HIST "hist"
#define KEY_HOLDER "holder"
#define KEY_HOLDER_EXITED "holder_exited"
#define KEY_HOST "host"
#define KEY_ID "id"
#define KEY_INLINED "inlined"
#define KEY_IN_FLIGHT "in_flight"
#define KEY_K "k"
#define KEY_LATE "late"
#define KEY_LINE "line"
#define KEY_LINES "lines"
#define KEY_LITERAL "literal"
#define KEY_LOSSY "lossy"
#define KEY_LOST "lost"
#define KEY_MAX "max"
#define KEY_MIN "min"
#define KEY_MUTEX "mutex"
#define KEY_MUTEX_NAME "mutex_name"
#define KEY_N "n"
#define KEY_NAME "name"
#define KEY_NODE "node"
#define KEY_O "o"
#define KEY_OPEN "open"
#define KEY_OUT "out"
#define KEY_OVERHEAD "overhead"
#define KEY_P "p"
#define KEY_PAR "par"
#define KEY_PART "part"
#define KEY_PC "pc"
#define KEY_PID "pid"
#define KEY_POLL "poll"
#define KEY_PPID "ppid"
#define KEY_QUEUED "queued"
#define KEY_R "r"
#define KEY_RAISED "raised"
#define KEY_RAMP "ramp"
#define KEY_RATE "rate"
#define KEY_RC "rc"
#define KEY_RUN "run"
#define KEY_RUNNING "running"
#define KEY_SAMPLES "samples"
#define KEY_SAMPLE_HZ "sample_hz"
#define KEY_SELF "self"
#define KEY_SIG "sig"
#define KEY_SINCE "since"
#define KEY_SNAP "snap"
#define KEY_SRC "src"
#define KEY_STACK "stack"
#define KEY_STATE "state"
#define KEY_SUPPRESSED "suppressed"
#define KEY_SYM "sym"
#define KEY_SYSCALL "syscall"
#define KEY_T "t"
#define KEY_TAG "tag"
#define KEY_TH "th"
#define KEY_UNKNOWN "unknown"
#define KEY_UNLISTED "unlisted"
#define KEY_UNNESTED "unnested"
#define KEY_V "v"
#define KEY_WAKER "waker"
#define KEY_WHY "why"
#define KEY_X "x"

// In `o`, at the end of a C++ coroutine.
#define OUTPUT_PROMISE "promise"

// How the recorder begins a line, and each later member of it.
#define LINE_START(kind) "{\"" KEY_P "\":\"" kind "\""
#define MEMBER(key) ",\"" key "\":"
