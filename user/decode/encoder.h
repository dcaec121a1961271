// Writes one value at a time, as a record's JSON or as a snapshot's MessagePack.
#pragma once

#include <msgpack.h>
#include <stdbool.h>

#include "base/buf.h"

struct encoder {
    struct buf *out;
    bool packed;          // MessagePack, and not JSON
    size_t end;           // the value is cut once `out` is this long
    bool lossy;           // something was cut, or is not UTF-8
    unsigned nesting;     // how many arrays and objects are open
    bool hides_addresses; // they are all written as null, so that values can be sorted
    // Collects the program's strings that a reader could mistake for addresses, each after a comma.
    // NULL if they aren't wanted.
    struct buf *literals;
    msgpack_packer packer;
};

// `limit` is in characters.
void encoder_begin(struct encoder *encoder, struct buf *out, bool packed, size_t limit);

static inline bool encoder_is_full(const struct encoder *encoder) {
    return encoder->out->length >= encoder->end;
}

void encode_null(struct encoder *encoder);
void encode_bool(struct encoder *encoder, bool value);
void encode_integer(struct encoder *encoder, unsigned __int128 bits, bool is_signed);
// `size` is 4, 8 or 16.
void encode_float(struct encoder *encoder, const void *bytes, size_t size, bool extended);
void encode_address(struct encoder *encoder, uint64_t address);
// Text that the limit does not cut, such as an enumerator.
void encode_name(struct encoder *encoder, struct slice name);
// `cut` says that the program's text goes on.
void encode_text(struct encoder *encoder, struct slice text, bool cut);
void encode_marker(struct encoder *encoder, const char *why);

// An array or an object that is being written.
struct group {
    bool keyed;
    size_t start;
    uint32_t count;
    size_t item_start;
};

struct group encode_open(struct encoder *encoder, bool keyed);
// Call one of these before each item: the first in an array, the second in an object.
void encode_item(struct encoder *encoder, struct group *group);
void encode_key(struct encoder *encoder, struct group *group, const char *name, struct slice key);
// For a key that is not known beforehand: encode_item(), then a string, and then this.
void encode_key_end(struct encoder *encoder);
// Removes what the last such call wrote, when its item could not be written after all.
void encode_undo_item(struct encoder *encoder, struct group *group);
// Writes the `"@"` member of an object that a pointer led to. Snapshots leave it out.
void encode_own_address(struct encoder *encoder, struct group *group, uint64_t address);
void encode_close(struct encoder *encoder, struct group *group, bool cut);
