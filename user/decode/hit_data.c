#include "decode/hit_data.h"

#include "base/order.h"

enum {
    PAGE_SHIFT = 12
};

// False where the chunks end, or are damaged.
static bool chunk_at(struct slice chunks, size_t at, struct chunk *chunk) {
    if (at >= chunks.length || chunks.length - at < sizeof *chunk)
        return false;
    memcpy(chunk, chunks.data + at, sizeof *chunk);
    return chunk->size <= chunks.length - at - sizeof *chunk;
}

// Searches the chunks that start from `at` up to `end`.
static enum sample_end search(struct sample_reader *reader, size_t at, size_t end, uint64_t address,
                              struct slice *bytes) {
    enum sample_end found = SAMPLE_CUT;
    struct chunk chunk;
    for (; at < end && chunk_at(reader->chunks, at, &chunk);
         at += sizeof chunk + ((chunk.size + 7UL) & ~7UL)) {
        uint64_t offset = address - chunk.address;
        if (offset < chunk.size) {
            const char *data = reader->chunks.data + at + sizeof chunk;
            *bytes = (struct slice){data + offset, chunk.size - offset};
            reader->at = at;
            return SAMPLE_WHOLE;
        }
        if ((chunk.flags & CHUNK_FAULT) && chunk.address >> PAGE_SHIFT == address >> PAGE_SHIFT)
            found = SAMPLE_FAULT;
    }
    return found;
}

enum sample_end sample_reader_find(struct sample_reader *reader, uint64_t address,
                                   struct slice *bytes) {
    *bytes = (struct slice){0};
    enum sample_end later = search(reader, reader->at, SIZE_MAX, address, bytes);
    if (later == SAMPLE_WHOLE)
        return later;
    enum sample_end earlier = search(reader, 0, reader->at, address, bytes);
    if (earlier != SAMPLE_CUT)
        return earlier;
    // A read at address 0 sends no chunk, not even a fault.
    return address >> PAGE_SHIFT ? later : SAMPLE_FAULT;
}

enum sample_end sample_reader_read(struct sample_reader *reader, uint64_t address, uint64_t size,
                                   struct buf *out) {
    while (size) {
        struct slice bytes;
        enum sample_end end = sample_reader_find(reader, address, &bytes);
        if (end != SAMPLE_WHOLE)
            return end;
        size_t length = MIN(bytes.length, size);
        buf_add(out, bytes.data, length);
        address += length;
        size -= length;
    }
    return SAMPLE_WHOLE;
}

enum sample_end sample_reader_string(struct sample_reader *reader, uint64_t address,
                                     struct buf *out) {
    for (;;) {
        struct slice bytes;
        enum sample_end end = sample_reader_find(reader, address, &bytes);
        if (end != SAMPLE_WHOLE)
            return end;
        size_t length = strnlen(bytes.data, bytes.length);
        buf_add(out, bytes.data, length);
        if (length < bytes.length)
            return SAMPLE_WHOLE;
        address += length;
    }
}

bool sample_first_address(const struct sample *sample, uint64_t *address) {
    struct chunk chunk;
    if (!chunk_at(sample->chunks, 0, &chunk))
        return false;
    *address = chunk.address;
    return true;
}
