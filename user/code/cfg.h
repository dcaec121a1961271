// A function's instructions, with the ways between them and the depth of the stack at each.
#pragma once

#include "arch/arch.h"
#include "elf/object.h"

static inline struct instruction instruction_at(const struct object *object, uint64_t address) {
    struct instruction instruction;
    instruction_decode(object_bytes(object, address), address, &instruction);
    return instruction;
}

enum {
    NO_NODE = -1,
    DEPTH_UNKNOWN = INT32_MIN,
};

// How many bytes below the return address the two registers point, before an instruction runs.
struct stack_depths {
    int32_t stack, frame;
};

// How control leaves the function at an instruction.
enum departure {
    DEPARTURE_NONE,
    DEPARTURE_RETURN,
    DEPARTURE_JUMP,    // to `instruction_target`, or to what that slot holds
    DEPARTURE_UNKNOWN, // an indirect jump, which may also stay inside
};

struct cfg_node {
    struct instruction instruction;
    struct stack_depths depths;
    int32_t jumps_to;              // the step that it branches to, or NO_STEP
    int32_t first_jump, next_jump; // the list of steps that branch here
    uint8_t departure;
    bool reached : 1;
    bool continues : 1; // control passes from it to the next step
    bool entered : 1;   // control also arrives by a way that is not listed: a table, an unwinder
    bool falls_out : 1; // it is the last before another function, and runs on into that
    bool in_table : 1;  // an indirect jump through a known table
    bool borrowed : 1;  // part of another function, into which this one jumps
};

struct cfg_range {
    uint64_t start, end;
    int32_t first, count; // its steps
};

struct cfg {
    struct object *object;
    Dwarf_CFI *cfi; // or NULL
    const struct function *function;
    VEC(struct cfg_node) nodes; // range by range, so the entry is the first
    VEC(struct cfg_range) ranges;
    bool opaque; // an indirect jump may land on any step
};

// `object` and `cfi` are set by the caller. A body can be read into again and again.
void cfg_deinit(struct cfg *cfg);

// An error says why the function's code can't be understood with certainty.
MUST_USE struct error *cfg_read(struct cfg *cfg, const struct function *function);
// Only decodes the range, from start to end: `instruction` is all that its steps hold.
void cfg_decode(struct cfg *cfg, struct address_range range);

// The step that starts at the address, or NO_STEP.
int32_t cfg_node_at(const struct cfg *cfg, uint64_t address);
bool cfg_holds(const struct cfg *cfg, uint64_t address);

// The step that lies right after or before this one, or NO_STEP.
static inline int32_t cfg_next(const struct cfg *cfg, int32_t index) {
    const struct cfg_node *node = &cfg->nodes.items[index];
    bool adjacent = (size_t)index + 1 < cfg->nodes.count &&
                    node[1].instruction.address == instruction_end(&node->instruction);
    return adjacent ? index + 1 : NO_NODE;
}

static inline int32_t cfg_previous(const struct cfg *cfg, int32_t index) {
    return index > 0 && cfg_next(cfg, index - 1) == index ? index - 1 : NO_NODE;
}

// Whether control can arrive other than from the step before.
static inline bool node_is_label(const struct cfg_node *node) {
    return node->entered || node->first_jump != NO_NODE;
}

// Whether an indirect jump may be made with the stack at this depth.
bool cfg_computes_jump_at(const struct cfg *cfg, int32_t depth);

// Where a step that `falls_out` leads: past the padding that follows it.
uint64_t cfg_fall_target(const struct cfg *cfg, const struct cfg_node *node);

typedef VEC(int32_t) node_list;
// If the indirect jump goes through a table of the function's own labels, appends them, and perhaps
// a few steps more: the table's length is not known.
bool jump_table_targets(const struct cfg *cfg, int32_t jump, node_list *targets);
// Whether the jump takes its target from an array, even one whose contents are not known.
bool jump_uses_array(const struct cfg *cfg, int32_t jump);
