// A function's control-flow graph: a node for each instruction, with the depth of the stack there.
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

// How many bytes below the return address the stack pointer and the frame pointer point, before an
// instruction runs. Either may be DEPTH_UNKNOWN.
struct stack_depths {
    int32_t stack, frame;
};

// How control leaves the function at an instruction.
enum departure {
    DEPARTURE_NONE,
    DEPARTURE_RETURN,
    DEPARTURE_JUMP,    // a tail call, direct or through a slot at a fixed address
    DEPARTURE_UNKNOWN, // an indirect jump, which may also stay inside
};

struct cfg_node {
    struct instruction instruction;
    struct stack_depths depths;
    int32_t jumps_to;              // the node that it branches to, or NO_NODE
    int32_t first_jump, next_jump; // the list of nodes that branch here
    uint8_t departure;
    bool reached : 1;   // it is code that can run, and not padding or data
    bool continues : 1; // control passes from it to the next node
    bool entered : 1;   // control may also arrive by a jump table, an unwinder or a pointer
    bool falls_out : 1; // it is the last before another function, and runs on into that
    bool in_table : 1;  // an indirect jump through a known table
    bool borrowed : 1;  // part of another function, into which this one jumps
};

struct cfg_range {
    uint64_t start, end;
    int32_t first, count; // its nodes
};

struct cfg {
    struct object *object;
    Dwarf_CFI *cfi; // or NULL
    const struct function *function;
    VEC(struct cfg_node) nodes; // range by range, so the entry is the first
    VEC(struct cfg_range) ranges;
    bool opaque; // an indirect jump may land on any node
};

// `object` and `cfi` are set by the caller. The same `cfg` can serve one function after another.
void cfg_deinit(struct cfg *cfg);

// An error says why the function's code can't be understood with certainty.
MUST_USE struct error *cfg_read(struct cfg *cfg, const struct function *function);
// Decodes the range without following control, so only each node's `instruction` is valid.
void cfg_decode(struct cfg *cfg, struct address_range range);

// The node that starts at the address, or NO_NODE.
int32_t cfg_node_at(const struct cfg *cfg, uint64_t address);
bool cfg_holds(const struct cfg *cfg, uint64_t address);

// The node that lies right after or before this one, or NO_NODE.
static inline int32_t cfg_next(const struct cfg *cfg, int32_t index) {
    const struct cfg_node *node = &cfg->nodes.items[index];
    bool adjacent = (size_t)index + 1 < cfg->nodes.count &&
                    node[1].instruction.address == instruction_end(&node->instruction);
    return adjacent ? index + 1 : NO_NODE;
}

static inline int32_t cfg_previous(const struct cfg *cfg, int32_t index) {
    return index > 0 && cfg_next(cfg, index - 1) == index ? index - 1 : NO_NODE;
}

// Whether control can arrive other than from the node before.
static inline bool node_is_label(const struct cfg_node *node) {
    return node->entered || node->first_jump != NO_NODE;
}

// Whether an indirect jump may be made with the stack at this depth.
bool cfg_computes_jump_at(const struct cfg *cfg, int32_t depth);

// Where control goes from a node that `falls_out`: the first address after the padding behind it.
uint64_t cfg_fall_target(const struct cfg *cfg, const struct cfg_node *node);

typedef VEC(int32_t) node_list;
// If the indirect jump goes through a table of the function's own labels, appends them, and perhaps
// a few nodes more: the table's length is not known.
bool jump_table_targets(const struct cfg *cfg, int32_t jump, node_list *targets);
// Whether the jump takes its target from an array, even one whose contents are not known.
bool jump_uses_array(const struct cfg *cfg, int32_t jump);
