// An HTML report's samples and waits, for its timeline, and the stacks that they and calls refer
// to. viewer/samples.js reads them. All zeros is empty.
#pragma once

#include "base/arena.h"
#include "report/timeline/tracks.h"

struct html_samples {
    // JSON arrays that are still open, and how many items they have.
    struct buf numbers, kinds, stacks, texts;
    uint64_t count, kind_count, stack_count, text_count;
    uint64_t previous_start;
    struct text_map kind_indexes, text_indexes;
    struct map stack_indexes;
    struct buf text;
    struct arena arena;
};

void html_samples_deinit(struct html_samples *samples);
// For a step that has a sample. `origin` is the time of 0 on the page.
void html_samples_add(struct html_samples *samples, const struct walk_step *step,
                      struct tracks *tracks, uint64_t origin);
// The number by which the page knows a stack; -1 for NULL.
int64_t html_samples_stack(struct html_samples *samples, const struct traced_stack *stack);
// As one JSON object.
void html_samples_write(struct buf *out, const struct html_samples *samples);
