// The rows of a unit's line table, and the source files that rows and entries name.
#pragma once

#include "debuginfo/dwarf_index.h"

struct line_row {
    uint64_t address;
    const char *file;      // as the table has it
    unsigned line, column; // the row that ends a sequence has line 0
    bool statement, prologue_end;
};

// A unit's rows, by address. Of those at one address, the last describes the instruction there.
struct line_table {
    Dwarf_Die *unit;
    Dwarf_Lines *lines;
    size_t count;
};

// Empty if `unit` is NULL or has no table.
struct line_table line_table_open(struct dwarf_index *index, Dwarf_Die *unit);
struct line_row line_table_row(const struct line_table *table, size_t at);
// The first row at or after the address.
size_t line_table_seek(const struct line_table *table, uint64_t address);
// The row that describes the instruction at the address; all zeros if there is none.
struct line_row line_table_row_of(const struct line_table *table, uint64_t address);

// A file as a unit names it, which may be relative to the unit's directory.
struct unit_file {
    Dwarf_Die *unit;
    const char *name; // NULL if unknown
};

// The file of an entry's DW_AT_decl_file or DW_AT_call_file.
struct unit_file unit_file_of(struct dwarf_index *index, Dwarf_Die *die, unsigned attribute);
// Appends the whole path, without "." and "dir/..".
void unit_file_add_path(struct buf *out, struct unit_file file);
// Whether `wanted` is its whole path, or the last components of that.
bool unit_file_matches(struct unit_file file, const char *wanted);
