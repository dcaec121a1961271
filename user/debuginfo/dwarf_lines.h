// Source lines: where functions are defined, where a line's code begins, and what is in scope
// there.
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/dwarf_types.h"

// Where the entry is declared.
struct source_position dwarf_lines_declaration(struct dwarf_index *index, Dwarf_Die *die);
// The first line that begins at the address.
struct source_position dwarf_lines_position(struct dwarf_index *index, uint64_t address);

// As debug_info_line_addresses() and debug_info_variable(). `cfi` may be NULL.
bool dwarf_lines_addresses(struct dwarf_index *index, const char *file, unsigned *line,
                           address_list *addresses);
const struct variable *dwarf_lines_variable(struct dwarf_types *types, Dwarf_CFI *cfi,
                                            uint64_t address, unsigned line, const char *name);
