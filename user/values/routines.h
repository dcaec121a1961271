// Parts of read lists that are shared between sites, and may call one another or themselves.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "values/op_list.h"

// A routine sees none of the registers. Its arguments are its slots from this one on.
enum {
    ROUTINE_ARGUMENTS = OPS_FIRST_FREE_SLOT,
    // The slots that a call takes before its arguments.
    ROUTINE_LINKAGE = ROUTINE_ARGUMENTS - SLOT_TARGET,
};

struct routine {
    uint64_t id; // no other routine of any file has it
    const struct read_op *ops;
    size_t op_count;
};

typedef VEC(const struct routine *) routine_list;

// One that only returns, until it is defined.
struct routine *routine_create(struct arena *arena);
// Ends the list with a return, and releases it.
void routine_define(struct routine *routine, struct arena *arena, struct op_list *list);

// The slot in which a caller puts an argument, if its own slots end before `first_free`.
static inline uint8_t routine_argument(unsigned first_free, unsigned index) {
    return first_free + ROUTINE_LINKAGE + index;
}

// Both overwrite all slots from `first_free` on.
void ops_call(struct op_list *list, unsigned first_free, const struct routine *routine);
void ops_call_label(struct op_list *list, unsigned first_free, struct op_label label);
void ops_return(struct op_list *list);

// Until it is given to the kernel, a READ_CALL holds the address of its routine.
static inline const struct routine *routine_of(const struct read_op *call) {
    return (const struct routine *)(intptr_t)call->immediate;
}

// Appends the routines that the operations lead to, but for those whose ids are keys of `known`.
// It adds theirs.
void routines_find_new(const struct read_op *ops, size_t count, struct map *known,
                       routine_list *found);
