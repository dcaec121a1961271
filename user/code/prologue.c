#include "code/prologue.h"

#include "code/stack_depth.h"

enum {
    MAX_PROLOGUE_LENGTH = 16
};

// It has no steps if the code can't be understood.
static struct cfg read_cfg(struct object *object, const struct function *function) {
    struct cfg cfg = {.object = object};
    AUTO(error_destroyp) struct error *error = cfg_read(&cfg, function);
    if (error)
        cfg.nodes.count = 0;
    return cfg;
}

uint64_t prologue_stack_words(struct object *object, const struct function *function) {
    AUTO(cfg_deinit) struct cfg cfg = read_cfg(object, function);
    uint64_t words = 0;
    VEC_FOREACH (node, &cfg.nodes) {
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

int64_t prologue_stack_offset(struct object *object, const struct function *function, unsigned reg,
                              int64_t offset) {
    AUTO(cfg_deinit) struct cfg cfg = read_cfg(object, function);
    int32_t first =
        cfg.nodes.count ? cfg_node_at(&cfg, prologue_end(object, function).address) : NO_NODE;
    if (first == NO_NODE)
        return -1;
    struct stack_depths depths = cfg.nodes.items[first].depths;
    // A frame may also be made later, on only some paths.
    VEC_FOREACH (node, &cfg.nodes)
        if (!depths.stack && node->reached && node->depths.stack)
            return -1;
    struct operand operand = {.base = reg, .index = CPU_NO_REGISTER, .displacement = offset};
    int32_t depth = depth_of_operand(depths, &operand);
    return depth == DEPTH_UNKNOWN ? -1 : -(int64_t)depth - 8;
}

struct early_point prologue_end(const struct object *object, const struct function *function) {
    const uint32_t frame_registers = register_bit(CPU_SP) | register_bit(CPU_FP);
    struct early_point point = {.address = function->address};
    for (unsigned i = 0; i < MAX_PROLOGUE_LENGTH; i++) {
        struct instruction instruction = instruction_at(object, point.address);
        bool makes_frame =
            instruction.writes & frame_registers || instruction.operation == OPERATION_NOTHING;
        if (instruction.flow != FLOW_NEXT || !makes_frame)
            break;
        point.address = instruction_end(&instruction);
        point.written.general |= instruction.writes;
        point.written.vector |= instruction.vector_writes;
    }
    return point;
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
