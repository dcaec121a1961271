// An event of the capture ring, with the copy of a stack that came with it.
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "bpf/captures.h"
#include "format/stack.h"

// What BPF copied of a thread. It is freed as soon as it has been unwound, and reaches no file.
struct stack_copy {
    struct register_copy state;
    VEC(struct copied_span {
        uint64_t address;
        uint64_t size;
        size_t at; // in `bytes`
    }) spans;
    struct buf bytes;
};

void stack_copy_destroy(struct stack_copy *copy);
// Appends a piece of memory.
void stack_copy_add(struct stack_copy *copy, const struct stack_piece *piece);
// As in `struct stack_memory`.
bool stack_copy_read(void *copy, uint64_t address, uint64_t *word);

struct stack_capture {
    struct capture_event event;
    // NULL until it has been unwound, and if there was no copy. To keep it, TAKE it, and later
    // free() it.
    struct numbered_stack *stack;
    uint64_t parent;  // the id of the traced call that was open, or 0
    struct slice tag; // that call's
};
