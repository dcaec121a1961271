#include "values/locations/gate.h"

#include "values/locations/dwarf_locations.h"

static struct register_set registers_from_dwarf(struct arena *arena,
                                                const struct variable *variable) {
    struct value_location location = location_from_dwarf(arena, variable);
    struct register_set registers = {0};
    location_add_registers(&location, &registers);
    registers.general &= ~(1U << CPU_SP);
    return registers;
}

// Whether DWARF has it somewhere else on the stack, or there when it should be in registers. With
// no list, though, the place of one that is passed in registers is where it is spilled later.
static bool is_displaced(struct arena *arena, const struct variable *variable,
                         const struct value_location *expected) {
    struct value_location from_dwarf = entry_location_from_dwarf(arena, variable);
    const struct part *first = location_part_at(&from_dwarf, 0);
    if (!first || first->kind != PART_MEMORY || !expected->count)
        return false;
    return location_is_memory(expected) ? !term_equal(first->term, expected->parts->term)
                                        : variable->listed;
}

// Go's DWARF leaves out blank and unnamed parameters, and a generic function's dictionary.
static bool hides_parameters(struct arena *arena, const struct value_subject *subject,
                             const struct call_locations *passed) {
    const struct prototype *prototype = subject->prototype;
    struct go_position position;
    if (prototype->declared)
        return false;
    if (object_go_position(subject->object, subject->function->address, &position) &&
        (uint64_t)position.arguments_size != passed->stack_used)
        return true;
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        struct register_set from_dwarf = registers_from_dwarf(arena, &prototype->parameters[i]);
        struct register_set expected = {0};
        location_add_registers(&passed->parameters[i], &expected);
        if (from_dwarf.general & ~expected.general || from_dwarf.vector & ~expected.vector ||
            is_displaced(arena, &prototype->parameters[i], &passed->parameters[i]))
            return true;
    }
    return false;
}

static struct value_location go_location_from_dwarf(struct arena *arena,
                                                    const struct variable *variable) {
    struct value_location location =
        convention_go_in_registers(arena, variable->type, registers_from_dwarf(arena, variable));
    // A frame slot of a value that fits in registers may be where it is spilled later.
    if (variable->piece_count == 1 && !convention_go_scalars(arena, variable->type).count)
        location = entry_location_from_dwarf(arena, variable);
    location.why = WHY_LOCATION;
    location.doubt = "the function has parameters that DWARF leaves out";
    return location_witnessed(arena, location, WITNESS_CONVENTION | WITNESS_DWARF);
}

// A small blank parameter can fit in what would be padding, and move only its small neighbours.
static bool may_be_nudged(struct arena *arena, const struct variable *variable,
                          const struct value_location *expected) {
    if (!location_is_memory(expected) || variable->type->alignment >= 8 || !variable->type->size)
        return false;
    struct value_location from_dwarf = entry_location_from_dwarf(arena, variable);
    return !location_part_at(&from_dwarf, 0);
}

// What bears out a convention that nothing has contradicted.
static unsigned second_witnesses(struct arena *arena, const struct value_subject *subject,
                                 const struct variable *variable) {
    struct go_position position;
    bool in_table = object_go_position(subject->object, subject->function->address, &position);
    if (subject->prototype->declared)
        return WITNESS_DECLARATION |
               (in_table && subject->prototype->language == LANGUAGE_GO ? WITNESS_GO_TABLE : 0);
    return (in_table ? WITNESS_GO_TABLE : WITNESS_NEIGHBOURS) |
           (mask_of(registers_from_dwarf(arena, variable)) ? WITNESS_DWARF : 0);
}

static void add_witnesses(struct arena *arena, const struct value_subject *subject,
                          const struct variable *variables, size_t count,
                          struct value_location *locations) {
    for (size_t i = 0; i < count; i++)
        locations[i] = location_witnessed(arena, locations[i],
                                          WITNESS_CONVENTION |
                                              second_witnesses(arena, subject, &variables[i]));
}

void gate_go_function(struct arena *arena, const struct value_subject *subject,
                      struct call_locations *passed) {
    const struct prototype *prototype = subject->prototype;
    convention_go(arena, prototype, object_go_version(subject->object), passed);
    if (!hides_parameters(arena, subject, passed)) {
        for (size_t i = 0; !prototype->declared && i < prototype->parameter_count; i++)
            if (may_be_nudged(arena, &prototype->parameters[i], &passed->parameters[i]))
                passed->parameters[i] =
                    location_refused(WHY_LOCATION, "a blank parameter may lie before it");
        add_witnesses(arena, subject, prototype->parameters, prototype->parameter_count,
                      passed->parameters);
        add_witnesses(arena, subject, prototype->results, prototype->result_count, passed->results);
        return;
    }
    for (size_t i = 0; i < prototype->parameter_count; i++)
        passed->parameters[i] = go_location_from_dwarf(arena, &prototype->parameters[i]);
    // Results take registers from the first again, but the stack after the parameters.
    for (size_t i = 0; i < prototype->result_count; i++)
        passed->results[i] =
            location_is_memory(&passed->results[i])
                ? location_refused(WHY_LOCATION,
                                   "the function has parameters that DWARF leaves out")
                : location_witnessed(arena, passed->results[i],
                                     WITNESS_CONVENTION | WITNESS_DECLARATION);
}
