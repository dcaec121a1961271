#include "values/locate.h"

#include "base/text.h"
#include "values/dwarf_locations.h"
#include "values/validate_locations.h"

static struct place *unknown_places(struct arena *arena, size_t count) {
    struct place *places = arena_alloc(arena, (count + 1) * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i].why = WHY_LOCATION;
    return places;
}

static const int64_t *stated_stack_offsets(struct arena *arena,
                                           const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    int64_t *offsets = arena_alloc(arena, prototype->parameter_count * sizeof *offsets);
    for (size_t i = 0; i < prototype->parameter_count; i++)
        offsets[i] = stated_stack_offset(subject, &prototype->parameters[i]);
    return offsets;
}

// DWARF doesn't mark `extern "C"`, but those functions mostly keep their names unmangled.
static bool follows_rust(const struct value_subject *subject) {
    struct strings symbols = subject->function->symbols;
    return subject->prototype->language == LANGUAGE_RUST &&
           (!symbols.count || text_starts_with(symbols.items[0], "_ZN") ||
            text_starts_with(symbols.items[0], "_R"));
}

struct located locate_function(struct arena *arena, const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    struct located located = {.kept = NULL};
    struct passed_places *placement = &located.placement;
    placement->parameters = unknown_places(arena, prototype->parameter_count);
    placement->results = unknown_places(arena, prototype->result_count);
    if (subject->function->language == LANGUAGE_GO) {
        if (!subject->function->assembly)
            locate_go(arena, subject, placement);
        return located;
    }
    if (follows_rust(subject)) {
        convention_rust(arena, prototype, placement);
    } else {
        placement->stack_offsets = stated_stack_offsets(arena, subject);
        convention_system_v(arena, prototype, placement);
    }
    weigh_places(arena, subject, &located);
    return located;
}

static struct register_list word_registers(const struct function *function) {
    return function->language == LANGUAGE_GO ? go_arguments : system_v_arguments;
}

unsigned locate_word_count(const struct function *function) {
    return word_registers(function).count;
}

struct place locate_result_word(struct arena *arena) {
    return place_of_word(arena, term_register(arena, CPU_RAX, 0));
}

struct place locate_word(struct arena *arena, const struct function *function,
                         const struct passed_places *before, unsigned index) {
    struct assigner assigner = {arena, word_registers(function),
                                .integers_used = before ? before->integers_used : 0,
                                .stack_used = before ? before->stack_used : 0};
    unsigned registers_left = assigner.integers.count - assigner.integers_used;
    if (index < registers_left)
        return place_of_word(
            arena,
            term_register(arena, assigner.integers.items[assigner.integers_used + index], 0));
    assign_stack(&assigner, 8ULL * (index - registers_left), 8);
    return place_in_memory(arena, assign_stack(&assigner, 8, 8));
}
