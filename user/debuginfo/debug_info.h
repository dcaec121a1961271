// Questions to a file's DWARF. Only the units that an answer needs are read. Answers live as long
// as the handle; a file with no DWARF, or with damaged DWARF, gives empty ones.
#pragma once

#include "elf/object.h"
#include "types/prototype.h"

struct debug_info;
struct go_descriptors;

struct debug_info *debug_info_create(struct object *object);
void debug_info_destroy(struct debug_info *info);
DEFINE_GUARD(struct debug_info *, debug_info_destroy)

// NULL if DWARF gives no types for the function.
const struct prototype *debug_info_prototype(struct debug_info *info,
                                             const struct function *function);
// NULL unless the code is that of several functions. `name` is the one of them that is meant.
const struct folding *debug_info_folding(struct debug_info *info, const struct function *function,
                                         const char *name);
// Whether a .dwo or .dwp file that was needed so far was missing or could not be used.
bool debug_info_lacks_split_files(const struct debug_info *info);
// What the call that returns there would pass for a parameter that gcc took out of a clone. It has
// no pieces if DWARF does not say.
struct variable debug_info_dropped_argument(struct debug_info *info, uint64_t return_address,
                                            const struct variable *parameter);
// Where the function is defined.
struct source_position debug_info_position(struct debug_info *info,
                                           const struct function *function);
// The main source file of the unit that holds the address, as the compiler was given it; or NULL.
// The unit's contents are not read.
const char *debug_info_unit_path(struct debug_info *info, uint64_t address);
// A struct, union, enum or typedef of that name, or NULL. Most Go types are found without DWARF
// too.
const struct type *debug_info_find_type(struct debug_info *info, const char *name);
// What the Go runtime's own descriptors say, which needs no DWARF: see go_descriptors.h.
struct go_descriptors *debug_info_go_descriptors(struct debug_info *info);
// The type whose descriptor is at this address of the file, or NULL.
const struct type *debug_info_go_type(struct debug_info *info, uint64_t address);

// The first of a generic function's type arguments, or NULL.
const struct type *debug_info_type_argument(struct debug_info *info,
                                            const struct function *function);

struct vtable {
    uint64_t address;
    const struct type *type;
};

typedef VEC(struct vtable) vtable_list;

// Appends the vtables of a Rust trait, which is named without its arguments: "core::fmt::Debug".
// The first call reads every Rust unit.
void debug_info_vtables(struct debug_info *info, struct slice trait, vtable_list *vtables);

// Whether the function's own unit shows it inlined somewhere.
bool debug_info_is_inlined(struct debug_info *info, const struct function *function);
// Whether other units may hold inlined copies of it: it is in a header, or they were optimised
// together.
bool debug_info_may_be_inlined_elsewhere(struct debug_info *info, const struct function *function);

// One place at which a function was inlined.
struct inlined_copy {
    const char *name; // as object_function_name() would give it
    Dwarf_Die die;    // of the call; of the function, if it is not known which call this is
    const struct address_range *ranges;
    size_t range_count;
    uint64_t entry;  // where it begins, if the compiler has marked that; else 0
    unsigned view;   // see `struct line_start`
    bool has_blocks; // the function has variables in inner scopes, as a `for` may
};

typedef VEC(struct inlined_copy) inlined_copy_list;

static inline bool inlined_copy_holds(const struct inlined_copy *copy, uint64_t address) {
    return function_holds(
        &(struct function){.ranges = copy->ranges, .range_count = copy->range_count}, address);
}

struct inlined_search {
    bool (*wants)(void *context, const char *name, const char *symbol);
    void *context;
    const char *clue;      // text that the linkage name of any wanted function holds
    uint64_t only_unit_at; // an address of the one unit to search; 0 reads every unit
};

// Appends the copies of the wanted functions.
void debug_info_inlined_copies(struct debug_info *info, const struct inlined_search *search,
                               inlined_copy_list *copies);
// Its parameters, as debug_info_line_variable() would give them at its `entry` and `view`.
const struct prototype *debug_info_inlined_prototype(struct debug_info *info,
                                                     const struct inlined_copy *copy);
// The outermost inlined call that gcc marks as beginning at the address, after that view. It has no
// name.
bool debug_info_inlined_call_after(struct debug_info *info, uint64_t address, unsigned view,
                                   struct inlined_copy *copy);
// The source line of the instruction at the address, or 0.
unsigned debug_info_line_at(struct debug_info *info, uint64_t address);
// Where the line table says that the function's first statement begins; or its entry.
uint64_t debug_info_prologue_end(struct debug_info *info, const struct function *function);
// Whether the instructions at both addresses come from one line and column, of one inlined call.
bool debug_info_same_origin(struct debug_info *info, uint64_t a, uint64_t b);

// Where one copy of a source line begins.
struct line_start {
    uint64_t address;
    // Optimised code begins several lines, even of several functions, at one address. This counts
    // those before it, and so gives their order.
    unsigned view;
    struct source_position position;
    unsigned column;
    unsigned function_line; // the first line of the function, inlined or not, that it belongs to
    Dwarf_Die definition;   // of the function around it in the source; zeros if that is not known
    bool may_continue;      // it may be only a later statement of the line; see plan/line_passes.h
    bool empty;             // the instruction at the address is a later line's
    bool marked;            // optimising gcc marked it as a statement
    bool displaced;         // gcc marked it at an instruction of another line
    bool opens_function;    // it is a function's first line, and the address is past the prologue
    bool joins; // other paths may join there, so a place that ends there may be of one path alone
    bool of_instruction; // it stands for no line, but for the instruction at the address
};

static inline struct line_start line_start_of_instruction(uint64_t address) {
    return (struct line_start){address, UINT32_MAX, {"", UINT32_MAX}, .of_instruction = true};
}

typedef VEC(struct line_start) line_start_list;

// Appends where each copy of a line begins, or of the next line of the same function that has code.
// `file` is a path or its last components. False if the line has further code that may be a copy:
// optimising, only gcc marks each copy.
bool debug_info_line_starts(struct debug_info *info, const char *file, unsigned line,
                            line_start_list *starts);
// The line of the last statement of `start`'s function that begins at `address`, among the first
// `views` rows there; or 0.
unsigned debug_info_last_statement(struct debug_info *info, const struct line_start *start,
                                   uint64_t address, unsigned views);
// The local variable, parameter or global that the line means by that name, as it is where the line
// begins; or NULL. None of its pieces is a PIECE_FRAME: they are given by register.
const struct variable *debug_info_line_variable(struct debug_info *info,
                                                const struct line_start *start, const char *name);
// Appends each local variable and parameter that it would give.
void debug_info_line_locals(struct debug_info *info, const struct line_start *start,
                            variable_list *variables);
// As debug_info_line_variable(), for a global or a parameter of the function that holds the
// address.
const struct variable *debug_info_variable(struct debug_info *info, uint64_t address,
                                           const char *name);
// An enumerator, or a Go constant, of the unit that holds the address.
bool debug_info_constant(struct debug_info *info, uint64_t address, const char *name,
                         uint64_t *value);
