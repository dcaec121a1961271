// Passes notices on from a thread of its own, so that whoever has something to say never waits for
// a terminal, a pipe or a disk.
#pragma once

#include <stdint.h>

#include "base/notice.h"

struct notice_queue;

// `target` is copied.
struct notice_queue *notice_queue_create(const struct notices *target);
// Passes on all that is left, however long that takes.
void notice_queue_destroy(struct notice_queue *queue);

// For any thread. While 16 MB wait, further notices are only counted.
void notice_queue_add(struct notice_queue *queue, enum notice_level level, const char *text);
// Waits until all has been passed on, or that many nanoseconds.
void notice_queue_flush(struct notice_queue *queue, uint64_t limit);
