// Turns each failure into a trace of the calls involved, with snapshots of their arguments.
#pragma once

#include "base/notice.h"
#include "calls/call.h"
#include "decode/values.h"
#include "store/run.h"

enum snapshot_mode {
    SNAPSHOT_FAILED,
    SNAPSHOT_ALL,
    SNAPSHOT_NONE,
};

struct failure_options {
    enum snapshot_mode mode;
    uint64_t cache_depth, cache_max, recursion_cap; // 0 is no limit
};

struct failures;

// The first few traces are a NOTICE_INFO and the next thousand or so a NOTICE_DETAIL; after that a
// failure is only counted, unless it is fatal or of a new kind. The arguments outlive the result.
struct failures *failures_create(const struct failure_options *options, struct run *run,
                                 struct decoder *decoder, const struct notices *notices);
void failures_destroy(struct failures *failures);

// `cause` is "SIGFPE", "std::out_of_range: past the end", "open_db returned -2". `innermost` is
// NULL if no traced call was open. A `fatal` one ends the process.
void failures_add(struct failures *failures, const char *cause, bool fatal, uint32_t pid,
                  uint32_t tid, const struct call *innermost);

// With SNAPSHOT_ALL, stores the call's arguments and appends `,"snap":[…]` for its `in` line: for
// each argument its hash, or null. Otherwise does nothing.
void failures_snapshot_call(struct failures *failures, const struct call *call, struct buf *out);

// At the end of the run: says how many failures were not shown, if any.
void failures_finish(const struct failures *failures);

uint64_t failures_count(const struct failures *failures);
// The rendered trace that best explains the run: the first fatal one, else the first; or NULL.
const char *failures_error(const struct failures *failures);
// Appends the summary's `"failures":[…],"failures_omitted":N`, after a comma if one is needed.
void failures_add_json(const struct failures *failures, struct buf *out);
