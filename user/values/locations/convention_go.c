// Go's internal convention: a value is spread over registers a scalar at a time if all of it fits,
// and else lies on the stack. Results use the same registers again.
#include "values/locations/convention.h"

#include "runtimes/go_runtime.h"

enum {
    MAX_VISITS = 256,
};

static bool spread(struct assigner *assigner, const struct type *type, uint64_t offset,
                   unsigned *visits, struct value_location *location) {
    if (++*visits > MAX_VISITS)
        return false;
    if (type->kind == TYPE_STRUCT) {
        for (size_t i = 0; i < type->member_count; i++)
            if (!spread(assigner, type->members[i].type, offset + type->members[i].bit_offset / 8,
                        visits, location))
                return false;
        return true;
    }
    if (type->kind == TYPE_ARRAY)
        return !type->count ||
               (type->count == 1 && spread(assigner, type_target(type), offset, visits, location));
    if (type->kind == TYPE_COMPLEX)
        return spread(assigner, type_target(type), offset, visits, location) &&
               spread(assigner, type_target(type), offset + type->size / 2, visits, location);
    bool vector = type->kind == TYPE_FLOAT;
    if (type->size > 8 || !assigner_has(assigner, !vector, vector))
        return false;
    assign_register(assigner, vector, offset, type->size, location);
    return true;
}

static bool assign_all(struct assigner *assigner, const struct variable *variables, size_t count,
                       struct value_location *locations) {
    for (size_t i = 0; i < count; i++) {
        const struct type *type = variables[i].type;
        if (type->kind == TYPE_UNKNOWN || type->incomplete)
            return false;
        struct assigner trial = *assigner;
        unsigned visits = 0;
        if (type->size && spread(&trial, type, 0, &visits, &locations[i]))
            *assigner = trial;
        else
            locations[i] = location_in_memory(assigner->arena,
                                              assign_stack(assigner, type->size, type->alignment));
    }
    return true;
}

void convention_go(struct arena *arena, const struct prototype *prototype, unsigned version,
                   struct call_locations *passed) {
    struct assigner assigner = {.arena = arena};
    if (!version || version >= GO_FIRST_REGISTER_ABI)
        assigner = assigner_of_arguments(arena, &arch_go_convention);
    if (!assign_all(&assigner, prototype->parameters, prototype->parameter_count,
                    passed->parameters))
        return;
    assign_stack(&assigner, 0, 8);
    assigner.integers_used = assigner.vectors_used = 0;
    assign_all(&assigner, prototype->results, prototype->result_count, passed->results);
    assign_stack(&assigner, 0, 8);
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct type *type = prototype->parameters[i].type;
        if (!location_is_memory(&passed->parameters[i]))
            assign_stack(&assigner, type->size, type->alignment);
    }
    assign_stack(&assigner, 0, 8);
    passed->stack_used = assigner.stack_used;
}

struct value_location convention_go_in_registers(struct arena *arena, const struct type *type,
                                                 struct register_set registers) {
    struct assigner assigner = assigner_of_arguments(arena, &arch_go_convention);
    while (assigner.integers_used < assigner.integers.count &&
           !(registers.general & 1U << assigner.integers.items[assigner.integers_used]))
        assigner.integers_used++;
    assigner.vectors_used = registers.vector ? __builtin_ctz(registers.vector) : 0;
    struct value_location location = {0};
    struct register_set taken = {0};
    unsigned visits = 0;
    bool fits = spread(&assigner, type, 0, &visits, &location);
    location_add_registers(&location, &taken);
    return fits && taken.general == registers.general && taken.vector == registers.vector
               ? location
               : (struct value_location){0};
}

struct value_location convention_go_scalars(struct arena *arena, const struct type *type) {
    struct assigner assigner = assigner_of_arguments(arena, &arch_go_convention);
    unsigned visits = 0;
    struct value_location location = {0};
    return spread(&assigner, type, 0, &visits, &location) ? location : (struct value_location){0};
}
