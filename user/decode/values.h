// Gives types to what a probe sent, and writes it as the records and snapshots hold it.
#pragma once

#include "decode/hit_data.h"
#include "format/event.h"
#include "values/values.h"

// Scratch space and limits; one for each thread that decodes.
struct decoder;

struct decoder *decoder_create(size_t max_value);
void decoder_destroy(struct decoder *decoder);

// These two fill `values` with text that is valid until either is called again.
void decode_arguments(struct decoder *decoder, const struct capture *capture,
                      const struct hit_data *hit_data, struct event_values *values);
// Returns whether --fail-if matches the result. `entry` and `entry_data` are those of its call.
bool decode_result(struct decoder *decoder, const struct capture *capture,
                   const struct hit_data *hit_data, const struct capture *entry,
                   const struct hit_data *entry_data, struct event_values *values);
// Appends the JSON value that --tag names, if the capture has one and it could be read.
bool decode_tag(struct decoder *decoder, const struct capture *capture,
                const struct hit_data *hit_data, struct buf *out);

// A future or coroutine at the entry of a poll. See `struct poll_terms`.
struct poll_state {
    uint64_t frame, stage;
    bool starts, destroys;
};

// False if the capture is not that of a poll, or the state could not be read.
bool decode_poll(const struct capture *capture, const struct hit_data *hit_data,
                 struct poll_state *state);
// Whether the poll that ends here was the last.
bool decode_poll_finished(const struct capture *capture, const struct hit_data *hit_data,
                          const struct capture *entry, const struct hit_data *entry_data);

struct argument_info {
    const char *name; // NULL if unknown
    const char *type;
};

size_t capture_argument_count(const struct capture *capture);
struct argument_info capture_argument(const struct capture *capture, size_t index);
// Appends one argument as JSON, as `decode_arguments` would.
void decode_argument(struct decoder *decoder, const struct capture *capture,
                     const struct hit_data *hit_data, size_t index, struct buf *out);
// Appends it as a snapshot: one MessagePack value, whole, with no "@". False if nothing of it could
// be read; a redacted one is packed as its marker.
bool decode_snapshot(struct decoder *decoder, const struct capture *capture,
                     const struct hit_data *hit_data, size_t index, struct buf *out);
