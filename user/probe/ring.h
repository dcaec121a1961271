// The reading end of a BPF ring buffer. Unlike libbpf's, it can stop at a given point, and it
// tells the kernel of its progress in batches, which spares the writers a shared cache line.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

struct ring {
    int fd; // polls as readable while the ring holds anything; not owned
    uint64_t size;
    uint64_t position, published, limit;
    uint64_t *consumer;
    const uint64_t *producer;
    const char *data;
};

MUST_USE struct error *ring_init(int fd, uint64_t size, struct ring *ring);
void ring_deinit(struct ring *ring);

// How many bytes wait to be read.
static inline uint64_t ring_fill(const struct ring *ring) {
    return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE) - ring->position;
}

// Starts a pass over all that has been begun so far.
void ring_begin(struct ring *ring);
// The pass's next record, 8-byte aligned and valid until `ring_advance`; false at the pass's end.
bool ring_peek(struct ring *ring, struct slice *record);
void ring_advance(struct ring *ring, struct slice record);
// Gives the space of what was read back to the kernel.
void ring_end(struct ring *ring);
