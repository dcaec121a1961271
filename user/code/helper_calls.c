#include "code/helper_calls.h"

#include "base/text.h"

static const char *callee_name(struct object *object, const struct instruction *instruction) {
    uint64_t target = instruction_target(instruction);
    const struct function *callee = instruction->operand.memory
                                        ? object_function_in_slot(object, target)
                                        : object_function_entered_at(object, target);
    return callee && callee->symbols.count ? callee->symbols.items[0]
                                           : object_import_at(object, target);
}

bool is_transparent_call(struct object *object, const struct instruction *instruction) {
    static const char *const helpers[] = {"__fentry__", "mcount", "_mcount", "__rust_probestack"};
    if (!instruction_is_call(instruction) || instruction->operand.base != CPU_PC)
        return false;
    const char *name = callee_name(object, instruction);
    for (size_t i = 0; name && i < ARRAY_SIZE(helpers); i++)
        if (text_equal(name, helpers[i]))
            return true;
    return false;
}

bool is_return(struct object *object, const struct instruction *instruction) {
    if (!instruction_is_direct_jump(instruction))
        return instruction->flow == FLOW_RETURN;
    return arch_is_return_thunk(object_bytes(object, instruction_target(instruction)));
}
