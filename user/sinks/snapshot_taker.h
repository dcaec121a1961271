// Stores the arguments of calls as snapshots, within the limits that the user gave.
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

enum snapshot_outcome {
    SNAPSHOT_NOT_WANTED,
    SNAPSHOT_STORED,
    SNAPSHOT_PAST_DEPTH,
    SNAPSHOT_TOO_LARGE,
    SNAPSHOT_WRITE_FAILED,
    SNAPSHOT_SERIALIZE_FAILED,
};

struct snapshot_result {
    enum snapshot_outcome outcome;
    uint64_t hash; // see `snapshot_is_hashed`
};

static inline bool snapshot_is_hashed(struct snapshot_result snapshot) {
    return snapshot.outcome != SNAPSHOT_NOT_WANTED && snapshot.outcome != SNAPSHOT_SERIALIZE_FAILED;
}

struct snapshot_taker;

// The arguments outlive the result.
struct snapshot_taker *snapshot_taker_create(const struct failure_options *options, struct run *run,
                                             struct decoder *decoder,
                                             const struct notices *notices);
void snapshot_taker_destroy(struct snapshot_taker *taker);

const char *snapshot_taker_directory(const struct snapshot_taker *taker);
// Stores one argument. Writing a new file takes one from `*writes_left`.
struct snapshot_result snapshot_take(struct snapshot_taker *taker, const struct call *call,
                                     size_t index, uint64_t *writes_left);
// With SNAPSHOT_ALL, stores every argument and returns a JSON array, valid until the next call: for
// each its hash, or null. Otherwise the result is empty.
// If `held` is given, they are not stored but put there, for `snapshot_store_held`.
struct slice snapshot_take_all(struct snapshot_taker *taker, const struct call *call,
                               struct slice *held);
void snapshot_store_held(struct snapshot_taker *taker, struct slice held);
