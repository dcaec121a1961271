#include "values/locate.h"

#include "values/dwarf_locations.h"

static struct register_set stated_registers(struct arena *arena, const struct variable *variable) {
    struct place place = stated_place(arena, variable);
    struct register_set registers = {0};
    place_add_registers(&place, &registers);
    registers.general &= ~(1U << CPU_SP);
    return registers;
}

// Whether DWARF has it somewhere else on the stack, or there when it should be in registers. With
// no list, though, the place of one that is passed in registers is where it is spilled later.
static bool is_displaced(struct arena *arena, const struct variable *variable,
                         const struct place *expected) {
    struct place stated = stated_place_at_entry(arena, variable);
    const struct part *first = place_part_at(&stated, 0);
    if (!first || first->kind != PART_MEMORY || !expected->count)
        return false;
    return place_is_memory(expected) ? !term_equal(first->term, expected->parts->term)
                                     : variable->listed;
}

// Go's DWARF leaves out blank and unnamed parameters, and a generic function's dictionary.
static bool hides_parameters(struct arena *arena, const struct value_subject *subject,
                             const struct passed_places *placement) {
    const struct prototype *prototype = subject->prototype;
    struct go_position position;
    if (prototype->declared)
        return false;
    if (object_go_position(subject->object, subject->function->address, &position) &&
        (uint64_t)position.arguments_size != placement->stack_used)
        return true;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        struct register_set stated = stated_registers(arena, &prototype->parameters[i]);
        struct register_set expected = {0};
        place_add_registers(&placement->parameters[i], &expected);
        if (stated.general & ~expected.general || stated.vector & ~expected.vector ||
            is_displaced(arena, &prototype->parameters[i], &placement->parameters[i]))
            return true;
    }
    return false;
}

static struct place stated_go_place(struct arena *arena, const struct variable *variable) {
    struct place place =
        convention_go_in_registers(arena, variable->type, stated_registers(arena, variable));
    // A frame slot of a value that fits in registers may be where it is spilled later.
    if (variable->piece_count == 1 && !convention_go_scalars(arena, variable->type).count)
        place = stated_place_at_entry(arena, variable);
    place.why = WHY_LOCATION;
    return place;
}

// A small blank parameter can fit in what would be padding, and move only its small neighbours.
static bool may_be_nudged(struct arena *arena, const struct variable *variable,
                          const struct place *expected) {
    if (!place_is_memory(expected) || variable->type->alignment >= 8 || !variable->type->size)
        return false;
    struct place stated = stated_place_at_entry(arena, variable);
    return !place_part_at(&stated, 0);
}

void locate_go(struct arena *arena, const struct value_subject *subject,
               struct passed_places *placement) {
    const struct prototype *prototype = subject->prototype;
    convention_go(arena, prototype, object_go_version(subject->object), placement);
    if (!hides_parameters(arena, subject, placement)) {
        for (size_t i = 0; !prototype->declared && i < prototype->parameter_count; i++)
            if (may_be_nudged(arena, &prototype->parameters[i], &placement->parameters[i]))
                placement->parameters[i] = (struct place){.why = WHY_LOCATION};
        return;
    }
    for (size_t i = 0; i < prototype->parameter_count; i++)
        placement->parameters[i] = stated_go_place(arena, &prototype->parameters[i]);
    for (size_t i = 0; i < prototype->result_count; i++)
        if (place_is_memory(&placement->results[i]))
            placement->results[i] = (struct place){.why = WHY_LOCATION};
}
