// What DWARF and the machine code say of a function's arguments, apart from any calling convention.
#pragma once

#include "code/origins.h"
#include "code/register_mask.h"
#include "values/locations/value_location.h"
#include "values/values.h"

// Where DWARF puts a parameter at the entry, outright or by way of a later place that the code
// fills from there. It may be wrong: the parameter may already have been assigned something else.
struct sighting {
    const struct variable *variable;
    struct value_location seen;
    // Places that can bear a convention out, but prove nothing by themselves: what the code copies
    // from behind a pointer, which may as well be `p = *q`, and a register that DWARF gives for
    // the whole function although the code writes it.
    struct value_location hinted;
    bool spilled;  // DWARF has some of it in the function's own frame
    bool constant; // the code fills that with a constant
    bool has_slot; // and it is known where that starts
    struct entry_address slot;
    unsigned bit_size; // of an integer whose width DWARF leaves out, as the code shows it; or 0
};

struct witnesses {
    struct arena *arena;
    const struct value_subject *subject;
    struct sighting *sightings; // one for each parameter
    size_t count;

    // The code is decoded only when a question needs it.
    bool registers_known, stack_known;
    struct entry_uses uses;
    uint64_t stack_read;
    struct origins *origins;
};

// The subject must have a prototype.
void witnesses_init(struct witnesses *witnesses, struct arena *arena,
                    const struct value_subject *subject);
void witnesses_deinit(struct witnesses *witnesses);

struct entry_uses witnesses_entry_uses(struct witnesses *witnesses);
// Whether the code surely reads the register, or some of the `size` bytes of stack, in which the
// part or its address is passed.
bool code_reads_part(struct witnesses *witnesses, const struct part *part, uint64_t size);
// Whether it overwrites that register, on every path, before anything could read it.
bool code_discards_part(struct witnesses *witnesses, const struct part *part);

// Whether it returns the address that it was given in that register, as for a result in memory.
bool code_returns_pointer(struct witnesses *witnesses, unsigned reg);
// Whether it can return without storing through that address, or passing it to a call.
bool code_returns_without_using(struct witnesses *witnesses, unsigned reg);
// Whether it uses the first word of a part on the stack as a pointer.
bool code_loads_through_part(struct witnesses *witnesses, const struct part *part);
// A bit for each of the first bytes of a part in memory that the code overwrites unread.
uint64_t code_overwrites_bytes(struct witnesses *witnesses, const struct part *part);
// Whether DWARF's constant for the parameter is what it gives at the calls, too.
bool callers_pass_constant(struct witnesses *witnesses, const struct variable *parameter,
                           const struct part *constant);

// Whether `expected` has those bytes in the same place.
bool part_agrees(const struct witnesses *witnesses, const struct part *part,
                 const struct value_location *expected);
// The witnesses that bear out `part`, which is one of `expected`'s; 0 if there are none.
unsigned sighting_confirms(struct witnesses *witnesses, const struct sighting *sighting,
                           const struct value_location *expected, const struct part *part);
// Whether its place in the frame is first filled after the prologue, and so perhaps by a statement.
bool sighting_is_filled_late(struct witnesses *witnesses, const struct sighting *sighting);
// Whether DWARF puts something else in that part's place too. Then one was assigned the other
// before the first instruction, as in `a = b`.
bool sighting_is_shared(const struct witnesses *witnesses, const struct sighting *owner,
                        const struct part *part);
