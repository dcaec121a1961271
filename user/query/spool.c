#include "query/spool.h"

#include <errno.h>

#include "base/io.h"
#include "store/temporary.h"

enum {
    MOST_IN_MEMORY = 256 << 10
};

void spool_deinit(struct spool *spool) {
    if (spool->opened)
        close(spool->fd);
    *spool = (struct spool){0};
}

void spooled_lines_deinit(struct spooled_lines *lines) {
    vec_deinit(&lines->stored);
    buf_deinit(&lines->recent);
}

struct error *spool_add(struct spool *spool, struct spooled_lines *lines, struct slice line) {
    buf_add(&lines->recent, line.data, line.length);
    buf_add_char(&lines->recent, '\n');
    if (lines->recent.length < MOST_IN_MEMORY)
        return NULL;
    if (!spool->opened)
        TRY(temporary_open(&spool->fd));
    spool->opened = true;
    TRY(io_write(spool->fd, "a temporary file", buf_slice(&lines->recent)));
    VEC_PUSH(&lines->stored, (struct spool_extent){spool->size, lines->recent.length});
    spool->size += lines->recent.length;
    lines->recent.length = 0;
    return NULL;
}

static void visit_lines(struct slice text, void (*visit)(void *, struct slice), void *context) {
    for (size_t at = 0; at < text.length;) {
        const char *start = text.data + at, *feed = memchr(start, '\n', text.length - at);
        visit(context, (struct slice){start, feed - start});
        at += feed + 1 - start;
    }
}

struct error *spool_each(const struct spool *spool, const struct spooled_lines *lines,
                         void (*visit)(void *context, struct slice line), void *context) {
    VEC_FOREACH (extent, &lines->stored) {
        AUTO_FREE char *text = mem_alloc(extent->size);
        ssize_t got = pread(spool->fd, text, extent->size, (off_t)extent->offset);
        if (got != (ssize_t)extent->size)
            return error_errno(got < 0 ? errno : EIO, "can't read a temporary file");
        visit_lines((struct slice){text, got}, visit, context);
    }
    visit_lines(buf_slice(&lines->recent), visit, context);
    return NULL;
}
