// The calling conventions: where a function's arguments are at its first instruction, and its
// results at its `ret`, going by their types alone.
#pragma once

#include "elf/object.h"
#include "types/prototype.h"
#include "values/locations/value_location.h"

// The choices that a prototype leaves open.
struct convention_guess {
    enum convention_kind {
        CONVENTION_C,
        CONVENTION_MS,
        CONVENTION_RUST,
    } kind;
    bool other_result;                        // C++: the result's `by_reference` is wrong
    bool c_structs;                           // Rust: the program's own structs are `repr(C)`
    unsigned hidden_integers, hidden_vectors; // Rust: the registers of a closure's captures
};

enum class_passing {
    CLASS_PASSING_UNKNOWN,
    CLASS_BY_VALUE,
    CLASS_BY_REFERENCE,
};

// What DWARF's location shows of a parameter, where its type may not.
struct parameter_hint {
    enum class_passing class;
    // Where it is on the stack, or a negative number. DWARF has no word for `packed`, so a type's
    // alignment is not certain.
    int64_t stack_offset;
};

struct call_locations {
    // These two are given. Go uses neither.
    struct convention_guess guess;
    const struct parameter_hint *hints; // one for each parameter

    struct value_location *parameters, *results; // one for each of the prototype's
    size_t placed;                  // how many parameters, from the first; not set for Go
    bool hidden_result;             // the result is written through a pointer,
    uint8_t hidden_result_register; // which is passed in this
    register_mask hidden_registers; // all that carry something other than a parameter
    unsigned integers_used;         // registers
    uint64_t stack_used;            // bytes; in Go, with results and spill space
};

// With all its places unknown.
struct call_locations call_locations_unknown(struct arena *arena,
                                             const struct prototype *prototype);

// Each fills those in, and leaves unknown the ones that it can't be sure of.
void convention_c(struct arena *arena, const struct prototype *prototype,
                  struct call_locations *passed);
void convention_ms(struct arena *arena, const struct prototype *prototype,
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
// How C++ passes the next parameter to be placed, and the result.
enum class_passing parameter_class_passing(const struct type *type,
                                           const struct call_locations *passed);
bool result_is_by_reference(const struct type *type, const struct call_locations *passed);
