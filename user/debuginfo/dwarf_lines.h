// Source lines: where functions are defined, and where a line's code begins.
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/dwarf_index.h"

// Where the entry is declared.
struct source_position dwarf_lines_declaration(struct dwarf_index *index, Dwarf_Die *die);
// The first line that begins at the address.
struct source_position dwarf_lines_position(struct dwarf_index *index, uint64_t address);
// As debug_info_line_starts().
bool dwarf_lines_starts(struct dwarf_index *index, const char *file, unsigned line,
                        line_start_list *starts);
unsigned dwarf_lines_last_statement(struct dwarf_index *index, const struct line_start *start,
                                    uint64_t address, unsigned views);
