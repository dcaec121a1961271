#include "elf/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/io.h"

enum {
    LARGEST = 256 << 20, // bytes, of the result and of the decoder's memory
};

static bool decompress(struct slice packed, int fd) {
    AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, LARGEST, 0);
    stream.next_in = (const uint8_t *)packed.data;
    stream.avail_in = packed.length;
    char chunk[32 << 10];
    while (status == LZMA_OK && stream.total_out < LARGEST) {
        stream.next_out = (uint8_t *)chunk;
        stream.avail_out = sizeof chunk;
        status = lzma_code(&stream, LZMA_FINISH);
        AUTO(error_destroyp)
        struct error *error =
            io_write(fd, "memory", (struct slice){chunk, sizeof chunk - stream.avail_out});
        if (error)
            return false;
    }
    return status == LZMA_STREAM_END;
}

struct elf_file *mini_debug_open(const struct elf_file *binary) {
    struct slice packed = elf_file_section_view(binary, elf_file_section(binary, ".gnu_debugdata"));
    if (!packed.length)
        return NULL;
    AUTO_CLOSE int fd = memfd_create("gnu_debugdata", MFD_CLOEXEC);
    struct elf_file *file = NULL;
    if (fd >= 0 && decompress(packed, fd))
        error_destroy(elf_file_open(take_fd(&fd), binary->path, &file));
    return file;
}
