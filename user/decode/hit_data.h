// What one hit of a probe saw of the program: some registers and some memory.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"
#include "bpf/shared.h"

struct hit_data {
    const __u64 *registers;                 // by `enum cpu_register`, as many as the site asked for
    const struct vector_registers *vectors; // NULL if they were not asked for or could not be read
    struct slice chunks;                    // each a `struct chunk` and its bytes; 8-byte aligned
};

// The same data, once it has been copied to `to`.
static inline struct hit_data hit_data_moved(const struct hit_data *hit_data, const char *to) {
    const char *start = (const char *)hit_data->registers;
    const char *vectors = (const char *)hit_data->vectors;
    return (struct hit_data){
        .registers = (const __u64 *)to,
        .vectors = vectors ? (const void *)(to + (vectors - start)) : NULL,
        .chunks = {to + (hit_data->chunks.data - start), hit_data->chunks.length},
    };
}

// Replaces the contents of `storage` with a copy, and leaves room after that for `spare` bytes.
struct hit_data hit_data_copy(const struct hit_data *hit_data, size_t spare, struct buf *storage);

enum hit_data_end {
    HIT_DATA_WHOLE,
    HIT_DATA_CUT,   // the rest was not sent
    HIT_DATA_FAULT, // the rest could not be read
};

// Finds the chunks of one hit's data. It is fastest when asked in the order in which they were
// sent.
struct hit_data_reader {
    struct slice chunks;
    size_t at; // of the chunk that was found last
};

// The bytes from `address` to the end of a chunk that holds it. Without one, `*bytes` is empty.
enum hit_data_end hit_data_reader_find(struct hit_data_reader *reader, uint64_t address,
                                       struct slice *bytes);
// Appends as many of the `size` bytes at `address` as were sent.
enum hit_data_end hit_data_reader_read(struct hit_data_reader *reader, uint64_t address,
                                       uint64_t size, struct buf *out);
// The same for a C string, without its NUL.
enum hit_data_end hit_data_reader_string(struct hit_data_reader *reader, uint64_t address,
                                         struct buf *out);
// What a READ_ENTRY sent of the container at that address; false if none did.
bool hit_data_reader_entry(struct hit_data_reader *reader, uint64_t container, uint64_t index,
                           struct sent_entry *entry);
// False unless the site sent it.
bool hit_data_thread_pointer(const struct hit_data *hit_data, uint64_t *address);
