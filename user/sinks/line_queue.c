#include "sinks/line_queue.h"

#include <zstd.h>

enum {
    // Small enough to stay in the CPU's cache, and to be compressed in a fraction of a millisecond.
    BLOCK_SIZE = 128 << 10,
    COMPRESSION_LEVEL = 1,
};

// Its bytes are a time and a packed line, again and again.
struct block {
    struct block *next;
    size_t size, plain_size; // equal unless it is compressed
    char bytes[];
};

// Lines go into `filling`, pass through the blocks, and come out of `reading`.
struct line_queue {
    struct buf filling, reading;
    size_t read, peeked; // in `reading`: where the oldest line begins, and where it ends
    struct block *oldest, *newest;
    size_t size, plain_size;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct buf scratch;
};

struct line_queue *line_queue_create(size_t plain_size) {
    struct line_queue *queue = NEW(struct line_queue);
    queue->plain_size = plain_size;
    queue->compressor = ZSTD_createCCtx();
    queue->decompressor = ZSTD_createDCtx();
    if (!queue->compressor || !queue->decompressor)
        abort(); // out of memory, as in base/alloc.h
    return queue;
}

void line_queue_destroy(struct line_queue *queue) {
    if (!queue)
        return;
    for (struct block *block = queue->oldest, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    buf_deinit(&queue->filling);
    buf_deinit(&queue->reading);
    buf_deinit(&queue->scratch);
    ZSTD_freeCCtx(queue->compressor);
    ZSTD_freeDCtx(queue->decompressor);
    free(queue);
}

// Returns the bytes themselves if that would not make them shorter.
static struct slice compress(struct line_queue *queue, struct slice plain) {
    char *room = buf_reserve(&queue->scratch, plain.length);
    size_t size = ZSTD_compressCCtx(queue->compressor, room, plain.length - 1, plain.data,
                                    plain.length, COMPRESSION_LEVEL);
    return ZSTD_isError(size) ? plain : (struct slice){room, size};
}

static void seal_block(struct line_queue *queue) {
    struct slice plain = buf_slice(&queue->filling);
    struct slice stored = queue->size < queue->plain_size ? plain : compress(queue, plain);
    struct block *block = mem_alloc(sizeof *block + stored.length);
    *block = (struct block){NULL, stored.length, plain.length};
    memcpy(block->bytes, stored.data, stored.length);
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = block;
    queue->newest = block;
    queue->size += sizeof *block + block->size;
    queue->filling.length = 0;
}

void line_queue_push(struct line_queue *queue, const struct event *event, uint64_t time) {
    struct buf *out = &queue->filling;
    buf_add(out, &time, sizeof time);
    line_pack(out, event);
    if (out->length >= BLOCK_SIZE)
        seal_block(queue);
}

static void read_next_block(struct line_queue *queue) {
    queue->read = queue->reading.length = 0;
    AUTO_FREE struct block *block = queue->oldest;
    if (!block) {
        struct buf empty = queue->reading;
        queue->reading = queue->filling;
        queue->filling = empty;
        return;
    }
    queue->oldest = block->next;
    queue->size -= sizeof *block + block->size;
    char *room = buf_reserve(&queue->reading, block->plain_size);
    if (block->size == block->plain_size)
        memcpy(room, block->bytes, block->size);
    else if (ZSTD_decompressDCtx(queue->decompressor, room, block->plain_size, block->bytes,
                                 block->size) != block->plain_size)
        abort(); // only damaged memory could cause it
    queue->reading.length = block->plain_size;
}

bool line_queue_peek(struct line_queue *queue, struct line *line, uint64_t *time) {
    if (queue->read == queue->reading.length)
        read_next_block(queue);
    if (!queue->reading.length)
        return false;
    const char *next = queue->reading.data + queue->read;
    memcpy(time, next, sizeof *time);
    *line = line_unpack(next + sizeof *time);
    queue->peeked = queue->read + sizeof *time + line->packed.length;
    return true;
}

void line_queue_pop(struct line_queue *queue) {
    queue->read = queue->peeked;
}

size_t line_queue_size(const struct line_queue *queue) {
    return queue->size;
}
