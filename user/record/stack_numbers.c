#include "record/stack_numbers.h"

enum {
    // Then the table starts again, and a stack that comes back gets another line.
    MOST_STACKS = 1 << 17
};

void stack_numbers_deinit(struct stack_numbers *numbers) {
    map_deinit(&numbers->ids);
}

bool stack_numbers_assign(struct stack_numbers *numbers, uint64_t part,
                          struct numbered_stack *stack) {
    if (numbers->part != part || numbers->ids.count >= MOST_STACKS)
        map_deinit(&numbers->ids);
    numbers->part = part;
    stack->id = (uintptr_t)map_get(&numbers->ids, stack->hash);
    if (stack->id)
        return false;
    stack->id = ++numbers->last_id;
    map_put(&numbers->ids, stack->hash, (void *)(uintptr_t)stack->id);
    return true;
}
