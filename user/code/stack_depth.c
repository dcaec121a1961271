#include "code/stack_depth.h"

#include <dwarf.h>

enum {
    WORD = 8,
    MAX_DEPTH = 1 << 30,
};

static int32_t deepen(int32_t depth, int64_t bytes) {
    if (depth == DEPTH_UNKNOWN || bytes > MAX_DEPTH || bytes < -MAX_DEPTH)
        return DEPTH_UNKNOWN;
    int64_t sum = depth + bytes;
    return sum > MAX_DEPTH || sum < -MAX_DEPTH ? DEPTH_UNKNOWN : (int32_t)sum;
}

int32_t depth_of_operand(struct stack_depths depths, const struct operand *operand) {
    if (operand->index != CPU_NO_REGISTER || (operand->base != CPU_SP && operand->base != CPU_FP))
        return DEPTH_UNKNOWN;
    return deepen(operand->base == CPU_SP ? depths.stack : depths.frame, -operand->displacement);
}

struct stack_depths stack_depths_after(struct stack_depths before,
                                       const struct instruction *instruction) {
    if (instruction_is_call(instruction)) {
        // A call to the next instruction is a way to push its address.
        bool pushes = instruction->flow == FLOW_CALL &&
                      instruction_target(instruction) == instruction_end(instruction);
        return (struct stack_depths){deepen(before.stack, pushes ? WORD : 0), before.frame};
    }
    int32_t assigned = DEPTH_UNKNOWN;
    if (instruction_offsets_register(instruction) && !instruction->narrow)
        assigned = depth_of_operand(before, &instruction->operand);
    struct stack_depths after = before;
    if (instruction->writes & register_bit(CPU_FP))
        after.frame = assigned;
    if (instruction->operation == OPERATION_PUSH)
        after.stack = deepen(before.stack, WORD);
    else if (instruction->operation == OPERATION_POP && instruction->reg != CPU_SP)
        after.stack = deepen(before.stack, -WORD);
    else if (instruction->operation == OPERATION_LEAVE)
        after.stack = deepen(before.frame, -WORD);
    else if (instruction->writes & register_bit(CPU_SP))
        after.stack = assigned;
    return after;
}

static bool has_no_caller(Dwarf_Frame *frame, int return_register) {
    Dwarf_Op storage[3], *rule;
    size_t length;
    return dwarf_frame_register(frame, return_register, storage, &rule, &length) == 0 &&
           length == 0 && rule == storage;
}

static struct stack_depths depths_of_frame(Dwarf_Frame *frame) {
    struct stack_depths depths = DEPTHS_UNKNOWN;
    Dwarf_Op *rule;
    size_t length;
    if (dwarf_frame_cfa(frame, &rule, &length) != 0 || length != 1 || rule->atom != DW_OP_bregx)
        return depths;
    if (rule->number == DWARF_SP)
        depths.stack = deepen(-WORD, (int64_t)rule->number2);
    else if (rule->number == DWARF_FP)
        depths.frame = deepen(-WORD, (int64_t)rule->number2);
    return depths;
}

enum frame_kind frame_described_at(Dwarf_CFI *cfi, uint64_t address, struct stack_depths *depths) {
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return FRAME_UNDESCRIBED;
    struct stack_depths described = depths_of_frame(frame);
    if (depths)
        *depths = described;
    bool signal = false;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &signal);
    if (signal)
        return FRAME_SIGNAL;
    if (has_no_caller(frame, return_register))
        return FRAME_OUTERMOST;
    return described.stack == 0 ? FRAME_EMPTY : FRAME_BUILT;
}

// ---- The return address ----

// Whether the frame pointer points just below the return address, where the caller's was pushed.
static bool has_frame_pointer(const struct cfg_node *node) {
    return node->depths.frame == WORD;
}

// __builtin_frame_address(0) is a copy of the frame pointer. What is read through it is a link of
// the chain or a return address, perhaps in another function.
static bool shares_frame_pointer(const struct cfg_node *node) {
    const struct instruction *instruction = &node->instruction;
    if (!has_frame_pointer(node) || instruction->reg == CPU_SP)
        return false;
    if (instruction->operation == OPERATION_STORE)
        return instruction->reg == CPU_FP;
    return instruction->operation == OPERATION_ASSIGN && instruction->operand.base == CPU_FP &&
           instruction->operand.index == CPU_NO_REGISTER &&
           instruction->operand.displacement == 0 && instruction->reg != CPU_FP;
}

// gcc aligns some frames by taking the address of the arguments, and pushing a copy of the return
// address from just below it.
static bool copies_return_address(const struct cfg *cfg, const struct cfg_node *node) {
    const struct instruction *push = &node->instruction;
    return push->operation == OPERATION_PUSH && push->operand.memory &&
           push->operand.displacement == -WORD && node->depths.stack == DEPTH_UNKNOWN &&
           node->depths.frame == DEPTH_UNKNOWN && node > cfg->nodes.items &&
           (node[-1].instruction.writes & register_bit(CPU_SP));
}

enum stack_use return_address_use(const struct cfg *cfg, const struct cfg_node *node) {
    const struct instruction *instruction = &node->instruction;
    if (shares_frame_pointer(node))
        return USES_CALLERS_FRAME;
    if (copies_return_address(cfg, node))
        return USES_OWN_RETURN_ADDRESS;
    if (node->departure != DEPARTURE_NONE && node->depths.stack != 0)
        return USES_OTHER_STACK;
    if (instruction->operation == OPERATION_POP && node->depths.stack == 0)
        return USES_OWN_RETURN_ADDRESS;
    if (instruction->operation == OPERATION_STORE && instruction->reg == CPU_SP &&
        node->depths.stack == 0)
        return USES_OWN_RETURN_ADDRESS;

    bool points = instruction->operation == OPERATION_ASSIGN && instruction->reg != CPU_SP &&
                  instruction->reg != CPU_FP;
    // A locked operation on the top of the stack is how compilers write a fence.
    if (instruction->thread_local || instruction->locked ||
        !(points || instruction->operand.memory))
        return USES_NOTHING;
    int32_t depth = depth_of_operand(node->depths, &instruction->operand);
    return depth <= 0 && depth > -WORD ? USES_OWN_RETURN_ADDRESS : USES_NOTHING;
}
