// The lines that stand: what they say stays true, so each later part of the record repeats them,
// and can be read alone.
#pragma once

#include "base/map.h"
#include "sinks/line.h"

// All zeros is an empty one.
struct standing {
    struct map lines; // by subject and id
    uint32_t unprobed_count;
};

void standing_deinit(struct standing *standing);

// Takes any line. One that was not `written` waits until `standing_introduce` needs it.
void standing_update(struct standing *standing, const struct line *line, bool written);
// Whether the record has the line of the process, or with a `tid` that of the thread.
bool standing_is_written(const struct standing *standing, uint32_t pid, uint32_t tid);
// Appends the lines of the process and the thread, if they are still waiting.
void standing_introduce(struct standing *standing, uint32_t pid, uint32_t tid, struct buf *out);
// Appends those that were written, marked as repetitions.
void standing_repeat(const struct standing *standing, struct buf *out);
