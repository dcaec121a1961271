// The convention of C and C++, and what the others share with it.
#include "values/locations/convention.h"

#include "base/order.h"
#include "values/shapes/shape.h"

enum {
    MAX_STACK_ALIGNMENT = 256,
};

static struct value_location *unknown_locations(struct arena *arena, size_t count) {
    struct value_location *locations = arena_alloc(arena, (count + 1) * sizeof *locations);
    for (size_t i = 0; i < count; i++)
        locations[i].why = WHY_LOCATION;
    return locations;
}

struct call_locations call_locations_unknown(struct arena *arena,
                                             const struct prototype *prototype) {
    return (struct call_locations){
        .parameters = unknown_locations(arena, prototype->parameter_count),
        .results = unknown_locations(arena, prototype->result_count),
    };
}

bool assigner_has(const struct assigner *assigner, unsigned integers, unsigned vectors) {
    return assigner->integers_used + integers <= assigner->integers.count &&
           assigner->vectors_used + vectors <= assigner->vector_count;
}

void assign_register(struct assigner *assigner, bool vector, uint64_t offset, uint64_t size,
                     struct value_location *location) {
    struct part part = {vector ? PART_VECTOR : PART_WORD, .offset = offset, .size = size};
    if (vector)
        part.at = vector_register_offset(assigner->vectors_used++);
    else
        part.term =
            term_register(assigner->arena, assigner->integers.items[assigner->integers_used++], 0);
    location_add(assigner->arena, location, part);
}

const struct term *assign_stack(struct assigner *assigner, uint64_t size, uint64_t alignment) {
    alignment = alignment ? alignment : 1;
    uint64_t offset = (assigner->stack_used + alignment - 1) / alignment * alignment;
    assigner->stack_used = offset + size;
    return term_register(assigner->arena, CPU_SP, RETURN_ADDRESS_SIZE + offset);
}

struct value_location assign_reference(struct assigner *assigner) {
    struct arena *arena = assigner->arena;
    if (!assigner_has(assigner, 1, 0))
        return location_in_memory(arena, term_load(arena, assign_stack(assigner, 8, 8), 8));
    unsigned reg = assigner->integers.items[assigner->integers_used++];
    return location_in_memory(arena, term_register(arena, reg, 0));
}

void assign_hidden_result(struct assigner *arguments, struct call_locations *passed) {
    passed->hidden_result_register = arguments->integers.items[arguments->integers_used++];
    passed->hidden_registers |= register_bit(passed->hidden_result_register);
    passed->hidden_result = true;
    passed->results[0] =
        location_in_memory(arguments->arena, term_register(arguments->arena, RESULT_REGISTER, 0));
}

// ---- C and C++ ----

static bool is_passed_by_reference(const struct type *type) {
    return type->by_reference || (type->incomplete && type_is_cxx_container(type));
}

enum class_passing parameter_class_passing(const struct type *type,
                                           const struct call_locations *passed) {
    enum class_passing seen = passed->hints[passed->placed].class;
    // gcc's versions differ on a class that can be neither copied nor moved.
    if (type->passing_unsure || (type->by_reference && seen == CLASS_BY_VALUE))
        return seen;
    // A class that DWARF only declares may still be located through a pointer.
    return is_passed_by_reference(type) || (type->incomplete && seen == CLASS_BY_REFERENCE)
               ? CLASS_BY_REFERENCE
               : CLASS_BY_VALUE;
}

bool result_is_by_reference(const struct type *type, const struct call_locations *passed) {
    return is_passed_by_reference(type) != passed->guess.other_result;
}

static bool has_registers_for(const struct assigner *assigner, const struct passing *passing) {
    unsigned vectors = 0;
    for (unsigned i = 0; i < passing->part_count; i++)
        vectors += passing->parts[i].vector;
    return assigner_has(assigner, passing->part_count - vectors, vectors);
}

static void assign_parts(struct assigner *assigner, const struct passing *passing,
                         struct value_location *location) {
    for (unsigned i = 0; i < passing->part_count; i++) {
        const struct passed_part *part = &passing->parts[i];
        assign_register(assigner, part->vector, part->offset, part->size, location);
    }
}

static bool assign_result(struct assigner *arguments, const struct type *type,
                          struct call_locations *passed) {
    struct assigner results = assigner_of_results(arguments->arena, &arch_c_convention);
    struct passing passing = arch_c_passing(type);
    switch (result_is_by_reference(type, passed) ? PASS_MEMORY : passing.kind) {
    case PASS_UNKNOWN:
        return false;
    case PASS_REGISTERS:
        assign_parts(&results, &passing, &passed->results[0]);
        break;
    case PASS_FLOAT_STACK:
        location_add(arguments->arena, &passed->results[0],
                     (struct part){PART_VECTOR, .size = 16,
                                   .at = offsetof(struct vector_registers, float_stack)});
        break;
    case PASS_MEMORY:
        assign_hidden_result(arguments, passed);
        break;
    }
    return true;
}

// Before version 18, clang splits an __int128 between the last register and the stack, and aligns
// one on the stack to only 8 bytes.
static bool is_disputed(const struct assigner *assigner, const struct prototype *prototype,
                        const struct type *type) {
    return type->kind == TYPE_INTEGER && type->size == 16 && prototype->compiler != COMPILER_GCC &&
           (assigner_has(assigner, 1, 0) || (assigner->stack_used + 7) / 8 % 2);
}

static uint64_t stack_alignment(const struct assigner *assigner, const struct type *type,
                                int64_t offset_in_dwarf) {
    // Only a multiple of 16 bytes can be aligned to more than 8.
    bool unsure = type_is_aggregate(type) && type->size % 16 == 0 && offset_in_dwarf >= 0;
    for (uint64_t alignment = 8; unsure && alignment <= MAX_STACK_ALIGNMENT; alignment *= 2)
        if ((assigner->stack_used + alignment - 1) / alignment * alignment ==
            (uint64_t)offset_in_dwarf)
            return alignment;
    return MAX(type->alignment, 8);
}

static bool assign_parameter(struct assigner *assigner, const struct prototype *prototype,
                             struct call_locations *passed) {
    struct value_location *location = &passed->parameters[passed->placed];
    const struct type *type = prototype->parameters[passed->placed].type;
    struct passing passing = arch_c_passing(type);
    enum class_passing class = parameter_class_passing(type, passed);
    if (class == CLASS_PASSING_UNKNOWN)
        return false;
    if (class == CLASS_BY_REFERENCE) {
        *location = assign_reference(assigner);
    } else if (passing.kind == PASS_REGISTERS && has_registers_for(assigner, &passing)) {
        assign_parts(assigner, &passing, location);
    } else if (passing.kind == PASS_UNKNOWN || is_disputed(assigner, prototype, type)) {
        return false;
    } else {
        uint64_t alignment =
            stack_alignment(assigner, type, passed->hints[passed->placed].stack_offset);
        *location =
            location_in_memory(assigner->arena, assign_stack(assigner, type->size, alignment));
    }
    return true;
}

void convention_c(struct arena *arena, const struct prototype *prototype,
                  struct call_locations *passed) {
    struct assigner assigner = assigner_of_arguments(arena, &arch_c_convention);
    if (prototype->result_count && !assign_result(&assigner, prototype->results[0].type, passed))
        return;
    for (; passed->placed < prototype->parameter_count; passed->placed++)
        if (!assign_parameter(&assigner, prototype, passed))
            return;
    passed->integers_used = assigner.integers_used;
    passed->stack_used = assigner.stack_used;
}
