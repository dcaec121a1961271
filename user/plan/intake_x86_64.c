#include "plan/intake.h"

#include "plan/depths.h"

enum {
    MAX_PROLOGUE_LENGTH = 16
};

uint64_t intake_stack_words(struct object *object, const struct function *function) {
    AUTO_FREE struct instruction_cache *cache = instruction_cache_create();
    AUTO(body_deinit) struct body body = {.object = object, .cache = cache};
    AUTO(error_destroyp) struct error *error = body_read(&body, function);
    uint64_t words = 0;
    for (size_t i = 0; !error && i < body.steps.count; i++) {
        const struct step *step = &body.steps.items[i];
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
