#include "code/prologue.h"

#include "code/stack_depth.h"

uint64_t prologue_stack_words(struct code *code, const struct function *function) {
    const struct cfg *cfg = code_cfg(code, function);
    if (!cfg)
        return 0;
    uint64_t words = 0;
    VEC_FOREACH (node, &cfg->nodes) {
        const struct instruction *instruction = &node->instruction;
        bool uses = instruction->operand.memory ? instruction->loads : instruction->takes_address;
        if (!node->reached || !uses)
            continue;
        int32_t depth = depth_of_operand(node->depths, &instruction->operand);
        if (depth <= -8 && depth > -8 * 65)
            words |= 1ULL << (-depth / 8 - 1);
    }
    return words;
}

// By how much the instruction lowers the stack pointer. False if that varies, as with alloca.
static bool find_stack_growth(const struct instruction *instruction, int64_t *growth) {
    *growth = instruction->operation == OPERATION_PUSH ? sizeof(uint64_t) : 0;
    if (*growth || instruction->reg != CPU_SP || !(instruction->writes & register_bit(CPU_SP)))
        return true;
    if (instruction->takes_address) // as in an epilogue
        return instruction->operand.base == CPU_FP;
    *growth = -instruction->operand.displacement;
    return instruction_offsets_register(instruction) && instruction->operand.base == CPU_SP;
}

bool prologue_frame_size(struct object *object, uint64_t address, uint64_t *size) {
    const struct function *function = object_function_at(object, address);
    if (!function || function->range_count > 1)
        return false;
    bool framed = false, branched = false;
    *size = 0;
    for (uint64_t at = function->address; at < function->ranges[0].end;) {
        struct instruction instruction = instruction_at(object, at);
        at = instruction_end(&instruction);
        if (instruction.implausible)
            return false;
        if (!framed) {
            framed = instruction_copies_register(&instruction) && instruction.reg == CPU_FP &&
                     instruction.operand.base == CPU_SP;
            continue;
        }
        branched |= instruction.flow != FLOW_NEXT;
        int64_t growth;
        if (!find_stack_growth(&instruction, &growth) || (growth > 0 && branched))
            return false;
        *size += growth > 0 ? (uint64_t)growth : 0;
    }
    return framed;
}
