// Lists of lines that move from memory to a temporary file as they grow. All zeros is empty.
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

// The file, which any number of lists share.
struct spool {
    bool opened;
    int fd;
    uint64_t size;
};

struct spool_extent {
    uint64_t offset, size;
};

struct spooled_lines {
    VEC(struct spool_extent) stored;
    struct buf recent;
};

void spool_deinit(struct spool *spool);
void spooled_lines_deinit(struct spooled_lines *lines);

// The line holds no line feed.
MUST_USE struct error *spool_add(struct spool *spool, struct spooled_lines *lines,
                                 struct slice line);
MUST_USE struct error *spool_each(const struct spool *spool, const struct spooled_lines *lines,
                                  void (*visit)(void *context, struct slice line), void *context);
