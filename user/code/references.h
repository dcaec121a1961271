// Who calls a function, jumps to it or takes its address. The code is searched for byte patterns,
// which is fast, and a match is decoded only where it must be certain.
#pragma once

#include "code/cfg.h"

// All zeros, with `object` set, is ready for use. The index is built on first use.
struct references {
    struct object *object;
    bool indexed;
    VEC(struct reference) to_functions; // by target
};

struct reference {
    uint64_t target, source;
    enum reference_kind {
        REFERENCE_ADDRESS, // its address is taken
        REFERENCE_CALL,
        REFERENCE_JUMP,
    } kind;
};

void references_deinit(struct references *references);

// Some may be chance matches in the middle of an instruction; `instruction_starts_at` tells.
const struct reference *references_to(struct references *references,
                                      const struct function *function, size_t *count);
// Whether an instruction of this file surely calls the function, or jumps to it.
bool references_show_call(struct references *references, const struct function *function);

// Whether code or data of this file holds the function's address, and not just an equal number.
bool references_take_address(struct references *references, const struct function *function);

// Appends the functions that may call or jump to one with any of these names, in this file or
// another. It makes no index, so it is quick on a large file. `symbols` ends with NULL.
void find_callers_of(struct object *object, const char *const *symbols, function_list *callers);
// Whether the instruction calls or jumps to such a function.
bool instruction_calls_any(struct object *object, const struct instruction *instruction,
                           const char *const *symbols);
// The address that the instruction calls, jumps to, loads from, takes or stores, if it names one.
uint64_t address_named_in(const struct object *object, const struct instruction *instruction);
// The function that the instruction calls, jumps to, or takes or stores the address of; or NULL.
const struct function *function_named_in(struct object *object,
                                         const struct instruction *instruction);

// Whether other code nearby jumps past the function's entry, to `last` or before it. Hand-written
// functions share code in this way.
bool is_entered_from_outside(const struct cfg *cfg, uint64_t last);

// Whether an instruction starts there, going by decoding from the start of the enclosing function.
bool instruction_starts_at(struct object *object, uint64_t address);
