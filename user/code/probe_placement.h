// Moves probes to instructions that the kernel emulates, which cost a fraction of those it nodes.
#pragma once

#include "code/cfg.h"
#include "code/code.h"

// The probe that stands for a function's first instruction.
struct entry_probe {
    struct probe_point point;
    int32_t node; // the probed one; all before it run once, in order, on the way to it
};

struct entry_rules {
    struct register_set wanted;
    bool keep_stack; // a uretprobe takes the return address from the top of the stack
    bool unmoved;    // move only as far as is needed to find an instruction that takes a probe
};

// False if no instruction on the way in can take the probe.
bool choose_entry_probe(const struct cfg *cfg, const struct entry_rules *rules,
                        struct entry_probe *entry);

typedef VEC(struct probe_point) point_list;
// Appends the branches after which the entry's probe is hit again within one call.
MUST_USE struct error *choose_loop_probes(const struct cfg *cfg, const struct entry_probe *entry,
                                          point_list *loops);

typedef VEC(struct code_exit) exit_list;
// Appends probes of which exactly one counts each time that control leaves the function. `ops` gets
// the read-list operations that they refer to.
MUST_USE struct error *choose_exit_probes(const struct cfg *cfg, const struct entry_probe *entry,
                                          const struct code_request *request, exit_list *exits,
                                          read_op_list *ops);

// A probe on the instruction, which takes the registers as they are there.
static inline struct probe_point probe_point_on(const struct instruction *instruction,
                                                uint8_t condition) {
    return (struct probe_point){
        .address = instruction->address,
        .view = register_view_unmoved(),
        .condition = condition,
        .stepped = instruction->probing != PROBING_EMULATED,
    };
}

// Whether a probe may be moved past the instruction, as far as control, the wanted vector registers
// and the floating-point stack go. The general registers and its memory operand are for the caller.
static inline bool is_passable(const struct instruction *instruction,
                               const struct register_set *wanted) {
    return instruction->flow == FLOW_NEXT && instruction->plain && !instruction->float_stack &&
           !(instruction->vector_writes & wanted->vector);
}

// Whether a probe may be moved past the node with no risk of a fault in between, and with no change
// to the wanted memory, vector registers and floating-point stack. The general registers are for
// the caller.
bool can_pass_node(const struct cfg_node *node, const struct register_set *wanted);
