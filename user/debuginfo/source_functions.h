// The functions that one source file defines, by the line on which each begins.
#pragma once

#include "debuginfo/dwarf_index.h"

struct source_function {
    uint64_t line;
    Dwarf_Die die;
};

typedef VEC(struct source_function) source_function_list;

// Adds those that the unit describes, and keeps the list sorted. `file` is as for
// unit_file_matches().
void source_functions_add(struct dwarf_index *index, Dwarf_Die *unit, const char *file,
                          source_function_list *functions);
// The last to begin at or before the line, leaving out nested ones; or NULL.
struct source_function *source_function_of_line(const source_function_list *functions,
                                                unsigned line);

// Whether it is defined within another function, as a lambda is.
bool function_is_nested(Dwarf_Die *function);
