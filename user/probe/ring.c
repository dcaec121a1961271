#include "probe/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>

#include "bpf/shared.h"

enum {
    PUBLISH_EVERY = 64 << 10,
    SPINS_BEFORE_SLEEP = 1000,
    SLEEP_MICROSECONDS = 50,
};

// The kernel offers the data twice in a row, so that a record that wraps around is still in one
// piece. Of the second time, one record's worth will do.
static size_t producer_span(uint64_t size) {
    return getpagesize() + size + LARGEST_RECORD;
}

struct error *ring_init(int fd, uint64_t size, struct ring *ring) {
    void *consumer = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (consumer == MAP_FAILED)
        return error_errno(errno, "can't map a ring buffer");
    void *producer = mmap(NULL, producer_span(size), PROT_READ, MAP_SHARED, fd, getpagesize());
    if (producer == MAP_FAILED) {
        struct error *error = error_errno(errno, "can't map a ring buffer");
        munmap(consumer, getpagesize());
        return error;
    }
    *ring = (struct ring){
        .fd = fd,
        .size = size,
        .consumer = consumer,
        .producer = producer,
        .data = (const char *)producer + getpagesize(),
    };
    return NULL;
}

void ring_deinit(struct ring *ring) {
    if (!ring->consumer)
        return;
    munmap(ring->consumer, getpagesize());
    munmap((void *)ring->producer, producer_span(ring->size));
    *ring = (struct ring){0};
}

void ring_begin(struct ring *ring) {
    ring->limit = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

bool ring_peek(struct ring *ring, struct slice *record) {
    if (ring->position >= ring->limit)
        return false;
    const char *header = ring->data + (ring->position & (ring->size - 1));
    uint32_t length;
    // No program sleeps with a record open, or discards one, but it may have been preempted.
    for (unsigned spins = 0;
         (length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE)) &
         BPF_RINGBUF_BUSY_BIT;
         spins++)
        if (spins >= SPINS_BEFORE_SLEEP)
            usleep(SLEEP_MICROSECONDS);
    *record = (struct slice){header + BPF_RINGBUF_HDR_SZ, length};
    return true;
}

void ring_advance(struct ring *ring, struct slice record) {
    ring->position += (BPF_RINGBUF_HDR_SZ + record.length + 7) & ~7ULL;
    if (ring->position - ring->published >= PUBLISH_EVERY)
        ring_end(ring);
}

void ring_end(struct ring *ring) {
    ring->published = ring->position;
    __atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}
