// Microsoft's convention, which gcc and clang use for a function marked `ms_abi`. Every argument
// takes one position, a register for the first four, and whatever does not fit goes by reference.
#include "values/locations/convention.h"

static bool is_float(const struct type *type) {
    return type->kind == TYPE_FLOAT && type->size <= 8;
}

static bool fits_word(const struct type *type) {
    return type->size <= 8 && !(type->size & (type->size - 1));
}

// The compilers differ on empty classes and small vectors.
static bool is_known(const struct type *type) {
    return type->size && type->kind != TYPE_UNKNOWN && !(type->simd && type->size < 16) &&
           !(type->kind == TYPE_STRUCT && !type->member_count && !type->by_reference);
}

static bool assign_result(struct assigner *arguments, const struct type *type,
                          struct call_locations *passed) {
    struct assigner results = assigner_of_results(arguments->arena, &arch_ms_convention);
    bool vector =
        is_float(type) || (type->size == 16 && (type->simd || type->kind == TYPE_INTEGER));
    if (!is_known(type) || (type->kind == TYPE_FLOAT && !vector) ||
        (type->bit_precise && type->size > 8))
        return false;
    if (result_is_by_reference(type, passed) || !(vector || fits_word(type)))
        assign_hidden_result(arguments, passed);
    else
        assign_register(&results, vector, 0, type->size, &passed->results[0]);
    return true;
}

void convention_ms(struct arena *arena, const struct prototype *prototype,
                   struct call_locations *passed) {
    struct assigner assigner = assigner_of_arguments(arena, &arch_ms_convention);
    // The caller leaves room on the stack for those in registers, too.
    assigner.stack_used = 8ULL * assigner.integers.count;
    if (prototype->result_count && !assign_result(&assigner, prototype->results[0].type, passed))
        return;
    for (; passed->placed < prototype->parameter_count; passed->placed++) {
        const struct type *type = prototype->parameters[passed->placed].type;
        struct value_location *location = &passed->parameters[passed->placed];
        unsigned position = assigner.vectors_used = assigner.integers_used;
        enum class_passing class = parameter_class_passing(type, passed);
        if (class == CLASS_PASSING_UNKNOWN || !is_known(type))
            return;
        if (class == CLASS_BY_REFERENCE || !fits_word(type))
            *location = assign_reference(&assigner);
        else if (assigner_has(&assigner, 1, 0))
            assign_register(&assigner, is_float(type), 0, type->size, location);
        else
            *location = location_in_memory(arena, assign_stack(&assigner, 8, 8));
        assigner.integers_used = position + (position < assigner.integers.count);
    }
    passed->integers_used = assigner.integers_used;
    passed->stack_used = assigner.stack_used;
}
