// The calling conventions: where a function's arguments are at its first instruction, and its
// results at its `ret`, going by their types alone.
#pragma once

#include "elf/object.h"
#include "types/prototype.h"
#include "values/value_location.h"

struct call_locations {
    struct value_location *parameters, *results; // one for each of the prototype's
    // Given, or NULL: where DWARF puts each parameter on the stack, or a negative number. It tells
    // an alignment that the type does not show, as DWARF has no word for `packed`.
    const int64_t *stack_offsets;
    bool hidden_result;     // the result is written through a hidden pointer
    unsigned integers_used; // registers
    uint64_t stack_used;    // bytes; in Go, with results and spill space
};

// Each fills in a placement whose places all start as unknown, and leaves so those that it can't
// be sure of.
void convention_c(struct arena *arena, const struct prototype *prototype,
                  struct call_locations *passed);
void convention_rust(struct arena *arena, const struct prototype *prototype,
                     struct call_locations *passed);
void convention_go(struct arena *arena, const struct prototype *prototype, unsigned version,
                   struct call_locations *passed);

// Where a Go value lies if it takes exactly these registers; empty if it would take others.
struct value_location convention_go_in_registers(struct arena *arena, const struct type *type,
                                                 struct register_set registers);
// A part for each scalar of a Go value; none if it lies on the stack even with all registers free.
struct value_location convention_go_scalars(struct arena *arena, const struct type *type);

// Hands out registers and stack space in order.
struct assigner {
    struct arena *arena;
    struct register_list integers;
    unsigned vector_count;
    unsigned integers_used, vectors_used;
    uint64_t stack_used;
};

static inline struct assigner assigner_of_arguments(struct arena *arena,
                                                    const struct calling_convention *convention) {
    return (struct assigner){arena, convention->arguments,
                             .vector_count = convention->vector_arguments};
}

static inline struct assigner assigner_of_results(struct arena *arena,
                                                  const struct calling_convention *convention) {
    return (struct assigner){arena, convention->results,
                             .vector_count = convention->vector_results};
}

bool assigner_has(const struct assigner *assigner, unsigned integers, unsigned vectors);
// Puts those bytes of a value in the next register, which must be free.
void assign_register(struct assigner *assigner, bool vector, uint64_t offset, uint64_t size,
                     struct value_location *location);
// The address of the next `size` bytes of stack.
const struct term *assign_stack(struct assigner *assigner, uint64_t size, uint64_t alignment);
// A value whose address is passed in its stead.
struct value_location assign_reference(struct assigner *assigner);
// A result whose address is passed first and given back.
void assign_hidden_result(struct assigner *arguments, struct call_locations *passed);
