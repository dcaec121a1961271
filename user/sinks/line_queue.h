// Lines that wait in memory, oldest first. When there are many, they are compressed.
#pragma once

#include "sinks/line.h"

struct line_queue;

// What it holds beyond `plain_size` bytes is compressed.
struct line_queue *line_queue_create(size_t plain_size);
void line_queue_destroy(struct line_queue *queue);

// Appends the event's line. `time` is the caller's own, and comes back with the line.
void line_queue_push(struct line_queue *queue, const struct event *event, uint64_t time);
// False if it is empty. The line is valid until the next peek; a push does not disturb it.
bool line_queue_peek(struct line_queue *queue, struct line *line, uint64_t *time);
// Removes the line that was peeked at.
void line_queue_pop(struct line_queue *queue);

// The memory that it takes, but for two blocks of a fixed size.
size_t line_queue_size(const struct line_queue *queue);
