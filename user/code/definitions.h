// Whether a function's code puts anything in the registers that are said to hold a value.
#pragma once

#include "code/cfg.h"

struct definitions {
    struct register_set written; // on some path
    // Those whose last write before some return is read by nothing, so can only be for the caller.
    struct register_set unread;
    bool bare_return; // some return is reached with none of them written
};

enum definition_search {
    DEFINITIONS_ANY,  // finds only `written`, which is quick; any call counts as a write
    DEFINITIONS_OWN,  // the same, but a tail call does not: it comes after all of the function
    DEFINITIONS_EACH, // a call counts only if its callee writes the register
};

struct definitions find_definitions(struct object *object, const struct function *function,
                                    struct register_set registers, enum definition_search kind);

// Whether on every path to the address, the last write to one of the registers is by a call that
// does not return anything in it.
bool is_clobbered_at(const struct cfg *cfg, uint64_t address, struct register_set registers);
