#include "plan/tail_callees.h"

#include "base/order.h"
#include "code/cfg.h"

enum {
    MAX_UNDESCRIBED_SIZE = 1024
};

// Where the code ends that its own branches keep together; 0 if that is not near.
static uint64_t find_end(struct object *object, uint64_t start) {
    uint64_t furthest = start;
    for (uint64_t address = start; address - start < MAX_UNDESCRIBED_SIZE;) {
        struct instruction instruction = instruction_at(object, address);
        if (instruction.implausible || object_function_at(object, address))
            return 0;
        if (instruction.flow == FLOW_BRANCH)
            furthest = MAX(furthest, instruction_target(&instruction));
        address = instruction_end(&instruction);
        if (!instruction_falls_through(&instruction) && address > furthest)
            return address;
    }
    return 0;
}

const struct function *tail_callee(struct arena *arena, struct object *object,
                                   const struct code_exit *way) {
    uint64_t target = way->point.address + way->target.displacement, offset;
    if (way->kind != EXIT_TAIL_CALL || way->target.base != CPU_PC || way->target.memory ||
        !object_code_offset(object, target, &offset) || object_import_at(object, target) ||
        object_resolver_at(object, target))
        return NULL;
    const struct function *known = object_function_at(object, target);
    if (known)
        return known->address == target ? known : NULL;
    struct address_range range = {target, find_end(object, target)};
    if (!range.end)
        return NULL;
    struct function made = {target, arena_copy(arena, &range, sizeof range), .range_count = 1};
    return arena_copy(arena, &made, sizeof made);
}
