#include "values/gate.h"

#include "values/dwarf_locations.h"

struct value_location gate_variable(struct arena *arena, const struct value_subject *subject,
                                    uint64_t address, const struct variable *variable) {
    (void)subject, (void)address;
    return location_from_dwarf(arena, variable);
}
