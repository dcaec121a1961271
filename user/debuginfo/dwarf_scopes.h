// Which function, inlined or not, a source line belongs to, and which variables it sees.
#pragma once

#include "debuginfo/debug_info.h"
#include "debuginfo/dwarf_types.h"

struct line_owner {
    uint64_t copy;       // die_key() of the function, or of the inlined call
    unsigned first_line; // of its definition; 0 if that is in another file
};

// `span` holds the address at which the line starts.
struct line_owner dwarf_scopes_owner(struct dwarf_index *index, const struct code_span *span,
                                     const struct line_start *start);
// As debug_info_line_variable(). `cfi` may be NULL.
const struct variable *dwarf_scopes_variable(struct dwarf_types *types, Dwarf_CFI *cfi,
                                             const struct line_start *start, const char *name);
// As debug_info_line_locals(). They have no pieces.
void dwarf_scopes_locals(struct dwarf_types *types, const struct line_start *start,
                         variable_list *variables);
// Sets the pieces of `variable`, whose entry is `die`, as they are at the start's address and view.
void dwarf_scopes_locate(struct dwarf_types *types, Dwarf_CFI *cfi, const struct code_span *span,
                         const struct line_start *start, Dwarf_Die *die, struct variable *variable);
