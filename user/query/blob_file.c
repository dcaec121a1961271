#include "query/blob_file.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/io.h"
#include "store/temporary.h"

enum {
    ALIGNMENT = 8,
    MOST_IN_MEMORY = 1 << 20,
    BLOCK_SIZE = 64 << 10, // what the kernel maps around a page that is read
    RESIDENT_BLOCKS = 64,
};

struct blob_file {
    int fd; // -1 while all fits in `pending`
    uint64_t written;
    struct buf pending;
    char *mapping;
    uint64_t recent_blocks[RESIDENT_BLOCKS]; // each number plus one, by a hash
    unsigned blocks_read;                    // since the pages were last dropped
};

struct blob_file *blob_file_create(void) {
    struct blob_file *file = NEW(struct blob_file);
    file->fd = -1;
    return file;
}

void blob_file_destroy(struct blob_file *file) {
    if (!file)
        return;
    if (file->mapping)
        munmap(file->mapping, file->written);
    closep(&file->fd);
    buf_deinit(&file->pending);
    free(file);
}

static struct error *write_pending(struct blob_file *file) {
    if (file->fd < 0)
        TRY(temporary_open(&file->fd));
    TRY(error_hint(io_write(file->fd, "a temporary file", buf_slice(&file->pending)),
                   "set TMPDIR to a directory with more room"));
    file->written += file->pending.length;
    file->pending.length = 0;
    return NULL;
}

struct error *blob_file_add(struct blob_file *file, struct slice blob, uint32_t *handle) {
    static const char padding[ALIGNMENT];
    uint64_t place = (file->written + file->pending.length) / ALIGNMENT;
    if (place > UINT32_MAX)
        return error_create("the calls take more than the limit of 32 GiB");
    *handle = place;
    buf_add(&file->pending, blob.data, blob.length);
    buf_add(&file->pending, padding, -blob.length % ALIGNMENT);
    return file->pending.length < MOST_IN_MEMORY ? NULL : write_pending(file);
}

struct error *blob_file_finish(struct blob_file *file) {
    if (file->fd < 0)
        return NULL;
    TRY(write_pending(file));
    buf_deinit(&file->pending);
    void *mapping = mmap(NULL, file->written, PROT_READ, MAP_SHARED, file->fd, 0);
    if (mapping == MAP_FAILED)
        return error_errno(errno, "can't map a temporary file");
    file->mapping = mapping;
    return NULL;
}

const void *blob_file_get(struct blob_file *file, uint32_t handle) {
    uint64_t offset = (uint64_t)handle * ALIGNMENT, block = offset / BLOCK_SIZE + 1;
    if (!file->mapping)
        return file->pending.data + offset;
    uint64_t *recent = &file->recent_blocks[block % RESIDENT_BLOCKS];
    if (*recent != block && ++file->blocks_read > RESIDENT_BLOCKS) {
        // Pointers into the mapping stay good: a page comes back when it is next read.
        madvise(file->mapping, file->written, MADV_DONTNEED);
        file->blocks_read = 0;
    }
    *recent = block;
    return file->mapping + offset;
}
