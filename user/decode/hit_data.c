#include "decode/hit_data.h"

#include "base/order.h"

// False where the chunks end, or are damaged.
static bool chunk_at(struct slice chunks, size_t at, struct chunk *chunk) {
    if (at >= chunks.length || chunks.length - at < sizeof *chunk)
        return false;
    memcpy(chunk, chunks.data + at, sizeof *chunk);
    return chunk->size <= chunks.length - at - sizeof *chunk;
}

static size_t padded_size(const struct chunk *chunk) {
    return sizeof *chunk + ((chunk->size + 7UL) & ~7UL);
}

// Searches the chunks that start from `at` up to `end`.
static enum hit_data_end search(struct hit_data_reader *reader, size_t at, size_t end,
                                uint64_t address, struct slice *bytes) {
    enum hit_data_end found = HIT_DATA_CUT;
    struct chunk chunk;
    for (; at < end && chunk_at(reader->chunks, at, &chunk); at += padded_size(&chunk)) {
        uint64_t offset = address - chunk.address;
        if (offset < chunk.size && !(chunk.flags & CHUNK_ENTRY)) {
            const char *data = reader->chunks.data + at + sizeof chunk;
            *bytes = (struct slice){data + offset, chunk.size - offset};
            reader->at = at;
            return HIT_DATA_WHOLE;
        }
        if ((chunk.flags & CHUNK_FAULT) && chunk.address / CPU_PAGE_SIZE == address / CPU_PAGE_SIZE)
            found = HIT_DATA_FAULT;
    }
    return found;
}

enum hit_data_end hit_data_reader_find(struct hit_data_reader *reader, uint64_t address,
                                       struct slice *bytes) {
    *bytes = (struct slice){0};
    enum hit_data_end later = search(reader, reader->at, SIZE_MAX, address, bytes);
    if (later == HIT_DATA_WHOLE)
        return later;
    enum hit_data_end earlier = search(reader, 0, reader->at, address, bytes);
    if (earlier != HIT_DATA_CUT)
        return earlier;
    // A read at address 0 sends no chunk, not even a fault.
    return address / CPU_PAGE_SIZE ? later : HIT_DATA_FAULT;
}

enum hit_data_end hit_data_reader_read(struct hit_data_reader *reader, uint64_t address,
                                       uint64_t size, struct buf *out) {
    while (size) {
        struct slice bytes;
        enum hit_data_end end = hit_data_reader_find(reader, address, &bytes);
        if (end != HIT_DATA_WHOLE)
            return end;
        size_t length = MIN(bytes.length, size);
        buf_add(out, bytes.data, length);
        address += length;
        size -= length;
    }
    return HIT_DATA_WHOLE;
}

enum hit_data_end hit_data_reader_string(struct hit_data_reader *reader, uint64_t address,
                                         struct buf *out) {
    for (;;) {
        struct slice bytes;
        enum hit_data_end end = hit_data_reader_find(reader, address, &bytes);
        if (end != HIT_DATA_WHOLE)
            return end;
        size_t length = strnlen(bytes.data, bytes.length);
        buf_add(out, bytes.data, length);
        if (length < bytes.length)
            return HIT_DATA_WHOLE;
        address += length;
    }
}

static bool search_entry(struct hit_data_reader *reader, size_t at, size_t end, uint64_t container,
                         uint64_t index, struct sent_entry *entry) {
    struct chunk chunk;
    for (; at < end && chunk_at(reader->chunks, at, &chunk); at += padded_size(&chunk)) {
        if (!(chunk.flags & CHUNK_ENTRY) || chunk.address != container ||
            chunk.size != sizeof *entry)
            continue;
        memcpy(entry, reader->chunks.data + at + sizeof chunk, sizeof *entry);
        if (entry->index == index) {
            reader->at = at;
            return true;
        }
    }
    return false;
}

bool hit_data_reader_entry(struct hit_data_reader *reader, uint64_t container, uint64_t index,
                           struct sent_entry *entry) {
    return search_entry(reader, reader->at, SIZE_MAX, container, index, entry) ||
           search_entry(reader, 0, reader->at, container, index, entry);
}

bool hit_data_thread_pointer(const struct hit_data *hit_data, uint64_t *address) {
    struct chunk chunk;
    for (size_t at = 0; chunk_at(hit_data->chunks, at, &chunk); at += padded_size(&chunk))
        if (chunk.flags & CHUNK_THREAD_POINTER) {
            *address = chunk.address;
            return true;
        }
    return false;
}

// The parts of a hit's data follow one another.
struct hit_data hit_data_copy(const struct hit_data *hit_data, size_t spare, struct buf *storage) {
    const char *start = (const char *)hit_data->registers;
    size_t size = hit_data->chunks.data + hit_data->chunks.length - start;
    storage->length = 0;
    buf_reserve(storage, size + spare);
    buf_add(storage, start, size);
    return hit_data_moved(hit_data, storage->data);
}
