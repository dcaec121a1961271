#include "code/prologue.h"

#include "code/stack_depth.h"

enum {
    MAX_PROLOGUE_LENGTH = 16
};

// It has no steps if the code can't be understood.
static struct body read_body(struct object *object, const struct function *function) {
    AUTO_FREE struct instruction_cache *cache = instruction_cache_create();
    struct body body = {.object = object, .cache = cache};
    AUTO(error_destroyp) struct error *error = body_read(&body, function);
    body.cache = NULL;
    if (error)
        body.steps.count = 0;
    return body;
}

uint64_t intake_stack_words(struct object *object, const struct function *function) {
    AUTO(body_deinit) struct body body = read_body(object, function);
    uint64_t words = 0;
    VEC_FOREACH (step, &body.steps) {
        const struct instruction *instruction = &step->instruction;
        bool uses = instruction->operand.memory ? instruction->loads : instruction->takes_address;
        if (!step->reached || !uses)
            continue;
        int32_t depth = depth_of_operand(step->depths, &instruction->operand);
        if (depth <= -8 && depth > -8 * 65)
            words |= 1ULL << (-depth / 8 - 1);
    }
    return words;
}

int64_t intake_stack_offset(struct object *object, const struct function *function, unsigned reg,
                            int64_t offset) {
    AUTO(body_deinit) struct body body = read_body(object, function);
    int32_t first = body.steps.count
                        ? body_step_at(&body, intake_after_prologue(object, function).address)
                        : NO_STEP;
    if (first == NO_STEP)
        return -1;
    struct depths depths = body.steps.items[first].depths;
    // A frame may also be made later, on only some paths.
    VEC_FOREACH (step, &body.steps)
        if (!depths.stack && step->reached && step->depths.stack)
            return -1;
    struct operand operand = {.base = reg, .index = CPU_NO_REGISTER, .displacement = offset};
    int32_t depth = depth_of_operand(depths, &operand);
    return depth == DEPTH_UNKNOWN ? -1 : -(int64_t)depth - 8;
}

struct early_point intake_after_prologue(const struct object *object,
                                         const struct function *function) {
    const uint32_t frame_registers = register_bit(CPU_RSP) | register_bit(CPU_RBP);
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
