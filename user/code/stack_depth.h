// The depth of the stack: how instructions change it, and what the unwind tables say of it.
#pragma once

#include "code/cfg.h"

static const struct stack_depths DEPTHS_AT_ENTRY = {0, DEPTH_UNKNOWN};
static const struct stack_depths DEPTHS_UNKNOWN = {DEPTH_UNKNOWN, DEPTH_UNKNOWN};

struct stack_depths stack_depths_after(struct stack_depths before,
                                       const struct instruction *instruction);
// How far below the return address the operand points, or DEPTH_UNKNOWN.
int32_t depth_of_operand(struct stack_depths depths, const struct operand *operand);

enum frame_kind {
    FRAME_UNDESCRIBED,
    FRAME_EMPTY,     // as after a call: the return address is on top of the stack
    FRAME_BUILT,     // in the middle of a function
    FRAME_OUTERMOST, // a thread's first code, which has no caller
    FRAME_SIGNAL,    // the return from a signal handler
};

// What the unwind tables, which may be NULL, say of the address. `depths` may be NULL too.
enum frame_kind frame_described_at(Dwarf_CFI *cfi, uint64_t address, struct stack_depths *depths);

enum stack_use {
    USES_NOTHING, // beyond its own frame and its arguments
    USES_OWN_RETURN_ADDRESS,
    USES_CALLERS_FRAME, // by the chain of frame pointers
    USES_OTHER_STACK,   // it leaves with a stack pointer that is not known to be the caller's
};

// How the instruction depends on return addresses, which a uretprobe would change.
enum stack_use return_address_use(const struct cfg *cfg, const struct cfg_node *node);
