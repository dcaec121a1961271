#include "values/locations/untyped_locations.h"

static struct register_list word_registers(const struct function *function) {
    return function->language == LANGUAGE_GO ? arch_go_convention.arguments
                                             : arch_c_convention.arguments;
}

unsigned locate_word_count(const struct function *function) {
    return word_registers(function).count;
}

struct value_location locate_result_word(struct arena *arena) {
    return location_of_word(arena, term_register(arena, RESULT_REGISTER, 0));
}

struct value_location locate_word(struct arena *arena, const struct function *function,
                                  const struct call_locations *before, unsigned index) {
    bool ms = before && before->guess.kind == CONVENTION_MS;
    struct assigner assigner = {arena, ms ? arch_ms_convention.arguments : word_registers(function),
                                .integers_used = before ? before->integers_used : 0,
                                .stack_used = before ? before->stack_used : 0};
    unsigned registers_left = assigner.integers.count - assigner.integers_used;
    if (index < registers_left)
        return location_of_word(
            arena,
            term_register(arena, assigner.integers.items[assigner.integers_used + index], 0));
    assign_stack(&assigner, 8ULL * (index - registers_left), 8);
    return location_in_memory(arena, assign_stack(&assigner, 8, 8));
}
