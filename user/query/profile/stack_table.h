// The stacks of a run's `frames` lines. They share their callers, so they make a tree, and frames
// that differ only in their address are one. All zeros is an empty table.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/model.h"

// The names of outermost frames that stand for missing callers.
#define FRAME_CUT "[cut stack]"
#define FRAME_FURTHER "[further stacks]"

struct stack_table {
    struct map by_id, earlier_by_id; // of this part and of the one before
    struct map by_step;              // by the caller's index and the frame's
    struct text_map functions, frames, names;
    size_t function_count, frame_count, stack_count;
    struct map by_spelling; // frames, by the hash of their JSON text, which saves parsing them
    VEC(const struct traced_frame *) line; // the frames of the line being read, innermost first
    struct buf key;
    struct arena arena;
};

void stack_table_deinit(struct stack_table *table);
// Takes a `frames` line. Returns false if the table is full, and only its innermost frame was kept.
bool stack_table_add(struct stack_table *table, const struct record *record);
// A part restates the stacks that it uses, so older ids can be forgotten. The stacks stay valid.
void stack_table_begin_part(struct stack_table *table, bool is_new_run);
// `id` is a JSON value. NULL if no line had that id.
const struct traced_stack *stack_table_find(const struct stack_table *table, struct slice id);

// The table's one copy of a JSON string's text, such as a system call's name; NULL if it is absent.
const char *stack_table_name(struct stack_table *table, struct slice string);
