// Walks a stack from its innermost frame to the thread's start, and then names what it found.
// Naming can take long, so a live stack is checked in between.
#pragma once

#include "format/stack.h"
#include "target/unwind/modules.h"

enum walk_end {
    WALK_WHOLE,
    WALK_TOO_DEEP,
    WALK_NO_MEMORY,
    WALK_NO_FILE,
    WALK_NO_RULE,
    WALK_NO_CODE,
};

struct walked_frame {
    uint64_t pc;
    uint64_t place;           // the address that names it, which is in the call
    uint64_t slot;            // where its return address lies, or 0
    const char *file;         // NULL outside files
    struct code_point *point; // NULL there, and if the file can't be read
};

struct stack_walk {
    struct modules *modules;
    struct code_map *code;
    struct stack_memory memory;
    const struct thread_report *thread; // for its pending uretprobes; or NULL
    uint64_t first_sp;                  // what the process began with, or 0

    VEC(struct walked_frame) frames; // innermost first
    enum walk_end end;

    VEC(struct stack_frame) named; // with the inlined ones
    VEC(uint64_t) slots;           // one for each of those
};

void stack_walk_deinit(struct stack_walk *walk);

// Sets `frames` and `end`.
void stack_walk_from(struct stack_walk *walk, struct frame frame);
// Appends to `named` and `slots`.
void stack_walk_name(struct stack_walk *walk, const struct walked_frame *frame);
void stack_walk_add_name(struct stack_walk *walk, struct stack_frame frame, uint64_t slot);

// Why a stack that ended so is cut; NULL if it is not.
const char *walk_end_describe(enum walk_end end);
