#include "base/io.h"

#include <errno.h>
#include <fcntl.h>

#include "base/units.h"

struct error *io_write(int fd, const char *name, struct slice bytes) {
    for (size_t done = 0; done < bytes.length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.length - done));
        if (count < 0)
            return error_errno(errno, "can't write %s", name);
        done += count;
    }
    return NULL;
}

struct error *io_read(int fd, const char *name, size_t limit, struct buf *out) {
    enum {
        STEP = 16 << 10
    };
    for (size_t total = 0; total <= limit;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, STEP), STEP));
        if (count <= 0)
            return count ? error_errno(errno, "can't read %s", name) : NULL;
        out->length += count;
        total += count;
    }
    return error_errno(EFBIG, "can't read %s (the limit is %s)", name, format_size(limit).text);
}

struct error *io_read_path(const char *path, size_t limit, struct buf *out) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "can't open %s", path);
    return io_read(fd, path, limit, out);
}
