// Turns DWARF's location expressions into pieces.
#pragma once

#include "base/arena.h"
#include "debuginfo/die.h"
#include "types/prototype.h"

// The moment at which a variable is wanted.
struct location_context {
    struct arena *arena;
    Dwarf_Die function;
    enum compiler compiler;
    uint64_t address;

    bool at_entry; // as the caller left it: before any statement, and before the prologue

    // Elsewhere:
    unsigned view;       // how many rows of the line table at this address have been passed
    const Dwarf_Op *cfa; // the rule for the canonical frame address; NULL if unknown
    bool keeps_cfa;      // no rule is needed: what counts from that address is a PIECE_FRAME
};

// Sets the pieces of `variable`, whose type is already set, from the entry `die`.
void dwarf_location_read(const struct location_context *context, Dwarf_Die *die,
                         struct variable *variable);

// Whether a constant is, or is part of, any of the variable's locations.
bool dwarf_location_has_constant(Dwarf_Die *die);

// Then sets a parameter's homes. The context is that of the entry.
void dwarf_location_read_homes(const struct location_context *entry, Dwarf_Die *die,
                               struct variable *parameter);

// The same from an expression that computes the value itself, as a call site's do.
void dwarf_value_read(const struct location_context *context, Dwarf_Attribute *attribute,
                      struct variable *variable);

// Whether the variable is anywhere in a register, or a computed value.
bool dwarf_location_leaves_memory(Dwarf_Die *die);
