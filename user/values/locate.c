#include "values/locate.h"

#include "base/text.h"
#include "values/dwarf_locations.h"
#include "values/validate_locations.h"

static struct value_location *unknown_locations(struct arena *arena, size_t count) {
    struct value_location *locations = arena_alloc(arena, (count + 1) * sizeof *locations);
    for (size_t i = 0; i < count; i++)
        locations[i].why = WHY_LOCATION;
    return locations;
}

static const int64_t *stack_offsets_from_dwarf(struct arena *arena,
                                               const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    int64_t *offsets = arena_alloc(arena, prototype->parameter_count * sizeof *offsets);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        offsets[i] = stack_offset_from_dwarf(subject, &prototype->parameters[i]);
    return offsets;
}

// DWARF doesn't mark `extern "C"`, but those functions mostly keep their names unmangled.
static bool follows_rust(const struct value_subject *subject) {
    struct strings symbols = subject->function->symbols;
    return subject->prototype->language == LANGUAGE_RUST &&
           (!symbols.count || text_starts_with(symbols.items[0], "_ZN") ||
            text_starts_with(symbols.items[0], "_R"));
}

struct function_locations locate_function(struct arena *arena,
                                          const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    struct function_locations located = {.kept = NULL};
    struct call_locations *passed = &located.passed;
    passed->parameters = unknown_locations(arena, prototype->parameter_count);
    passed->results = unknown_locations(arena, prototype->result_count);
    if (subject->function->language == LANGUAGE_GO) {
        if (!subject->function->assembly)
            locate_go(arena, subject, passed);
        return located;
    }
    if (follows_rust(subject)) {
        convention_rust(arena, prototype, passed);
    } else {
        passed->stack_offsets = stack_offsets_from_dwarf(arena, subject);
        convention_c(arena, prototype, passed);
    }
    validate_locations(arena, subject, &located);
    return located;
}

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
    struct assigner assigner = {arena, word_registers(function),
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
