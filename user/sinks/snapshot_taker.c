#include "sinks/snapshot_taker.h"

#include "base/json.h"
#include "store/snapshots.h"

struct snapshot_taker {
    struct failure_options options;
    struct decoder *decoder;
    const struct notices *notices;
    struct snapshots *snapshots;
    struct buf scratch, hashes, held;
    bool told_of_write_failure;
};

struct snapshot_taker *snapshot_taker_create(const struct failure_options *options, struct run *run,
                                             struct decoder *decoder,
                                             const struct notices *notices) {
    struct snapshot_taker *taker = NEW(struct snapshot_taker);
    taker->options = *options;
    taker->decoder = decoder;
    taker->notices = notices;
    taker->snapshots = snapshots_create(run);
    return taker;
}

void snapshot_taker_destroy(struct snapshot_taker *taker) {
    if (!taker)
        return;
    snapshots_destroy(taker->snapshots);
    buf_deinit(&taker->scratch);
    buf_deinit(&taker->hashes);
    buf_deinit(&taker->held);
    free(taker);
}

const char *snapshot_taker_directory(const struct snapshot_taker *taker) {
    return snapshots_path(taker->snapshots);
}

static enum snapshot_outcome store_snapshot(struct snapshot_taker *taker, uint64_t hash,
                                            struct slice bytes, uint64_t *writes_left) {
    if (taker->options.cache_max && bytes.length > taker->options.cache_max)
        return SNAPSHOT_TOO_LARGE;
    if (snapshots_reuse(taker->snapshots, hash, bytes))
        return SNAPSHOT_STORED;
    if (!*writes_left)
        return SNAPSHOT_PAST_DEPTH;
    AUTO(error_destroyp) struct error *error = snapshots_write(taker->snapshots, hash, bytes);
    if (!error) {
        --*writes_left;
        return SNAPSHOT_STORED;
    }
    if (!taker->told_of_write_failure)
        notice(taker->notices, NOTICE_INFO, "a snapshot was not written: %s", error_message(error));
    taker->told_of_write_failure = true;
    return SNAPSHOT_WRITE_FAILED;
}

// Leaves the argument in `scratch`.
static bool serialize(struct snapshot_taker *taker, const struct call *call, size_t index) {
    taker->scratch.length = 0;
    return decode_snapshot(taker->decoder, call_arguments(call).capture, call_arguments(call).data,
                           index, &taker->scratch);
}

struct snapshot_result snapshot_take(struct snapshot_taker *taker, const struct call *call,
                                     size_t index, uint64_t *writes_left) {
    if (taker->options.mode == SNAPSHOT_NONE)
        return (struct snapshot_result){.outcome = SNAPSHOT_NOT_WANTED};
    if (!serialize(taker, call, index))
        return (struct snapshot_result){.outcome = SNAPSHOT_SERIALIZE_FAILED};
    struct slice bytes = buf_slice(&taker->scratch);
    uint64_t hash = snapshot_hash(bytes);
    return (struct snapshot_result){store_snapshot(taker, hash, bytes, writes_left), hash};
}

// Each snapshot that is held is its length and then its bytes.
void snapshot_store_held(struct snapshot_taker *taker, struct slice held) {
    for (size_t at = 0, length; at < held.length; at += sizeof length + length) {
        memcpy(&length, held.data + at, sizeof length);
        struct slice bytes = {held.data + at + sizeof length, length};
        store_snapshot(taker, snapshot_hash(bytes), bytes, &(uint64_t){1});
    }
}

struct slice snapshot_take_all(struct snapshot_taker *taker, const struct call *call,
                               struct slice *held) {
    if (taker->options.mode != SNAPSHOT_ALL)
        return (struct slice){0};
    struct buf *out = &taker->hashes, *bytes = &taker->scratch;
    out->length = taker->held.length = 0;
    size_t count = capture_argument_count(call_arguments(call).capture);
    buf_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        json_add_comma(out);
        if (!serialize(taker, call, i)) {
            json_add_string(out, NULL);
            continue;
        }
        json_add_string(out, snapshot_hash_text(snapshot_hash(buf_slice(bytes))).text);
        buf_add(&taker->held, &bytes->length, sizeof bytes->length);
        buf_add(&taker->held, bytes->data, bytes->length);
    }
    buf_add_char(out, ']');
    if (held)
        *held = buf_slice(&taker->held);
    else
        snapshot_store_held(taker, buf_slice(&taker->held));
    return buf_slice(out);
}
