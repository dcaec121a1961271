// Finds DWARF entries by address and by name. A unit is read when it is first asked about.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "debuginfo/die.h"
#include "debuginfo/split/split_dwarf.h"
#include "elf/object.h"
#include "types/prototype.h"

// One range of a function's or a unit's code.
struct code_span {
    uint64_t start, end;
    uint64_t reach; // the highest `end` of this span and all before it
    Dwarf_Die die;
    bool entry; // the function is entered at `start`
};

typedef VEC(struct code_span) span_list;
typedef VEC(Dwarf_Die) die_list;

enum optimisation {
    OPTIMISATION_UNSTATED,
    OPTIMISATION_OFF,
    OPTIMISATION_ON,
};

struct dwarf_unit {
    Dwarf_Die die;
    Dwarf_Die skeleton; // the entry that has the line table: `die`, unless the unit is split
    enum language language;
    enum compiler compiler;
    unsigned rust_version, clang_version;
    enum optimisation optimisation;
    bool assembly;
    bool foreign; // its language is none of `enum language`, though it goes as C
    bool named;   // its definitions have been added to the index's `types` and `globals`

    // The rest is set by dwarf_index_read().
    bool read;
    bool typed; // it describes types, unlike one made by -g1
    span_list functions;
    struct map scopes;        // the namespace or class that holds each type, by die_key()
    struct map inlined;       // the origins of inlined calls, by die_key()
    struct text_map unplaced; // functions that are defined with no address, by symbol
};

struct dwarf_index {
    struct object *object;
    struct split_dwarf split;
    struct arena arena; // also holds every answer
    struct map units;   // by Dwarf_CU
    // The language of the latest unit that stated one. The partial units that dwz makes state none,
    // and are taken to have this one.
    enum language recent_language;

    bool listed;
    die_list unit_dies;
    die_list units_with_lost_code; // those with no code, or with some that the linker dropped
    span_list unit_spans;
    uint64_t size; // of all units but the last, in bytes

    // Definitions are indexed one unit at a time, until the name that is sought turns up.
    bool naming_began;
    die_list units_to_name;
    size_t go_runtime_units;         // how many of those, at the front, are of Go's runtime
    size_t units_named, files_named; // so far, of those units and of the split files
    struct text_map types, globals;  // Dwarf_Die by qualified name
};

void dwarf_index_init(struct object *object, struct dwarf_index *index);
void dwarf_index_deinit(struct dwarf_index *index);

// The unit that holds the entry.
struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *die);
// The same, with its contents indexed.
struct dwarf_unit *dwarf_index_read(struct dwarf_index *index, Dwarf_Die *die);
const die_list *dwarf_index_unit_dies(struct dwarf_index *index);
// The contents of one of those: of its split unit, if it is a skeleton.
struct dwarf_unit *dwarf_index_open(struct dwarf_index *index, Dwarf_Die *die);
// The unit whose code holds the address, not yet read; or NULL.
struct dwarf_unit *dwarf_index_unit_at(struct dwarf_index *index, uint64_t address);

// The subprogram that is entered where the function is.
bool dwarf_index_function(struct dwarf_index *index, const struct function *function,
                          Dwarf_Die *die);
// Appends every subprogram that is entered at the address.
void dwarf_index_functions_at(struct dwarf_index *index, uint64_t address, die_list *dies);
// A subprogram of the function's name, in its unit, that has no address.
bool dwarf_index_unplaced_function(struct dwarf_index *index, const struct function *function,
                                   Dwarf_Die *die);
// The range of a subprogram that holds the address, or NULL.
const struct code_span *dwarf_index_span_at(struct dwarf_index *index, uint64_t address);

// The namespace or class that holds the entry, or NULL.
Dwarf_Die *dwarf_index_scope(struct dwarf_index *index, Dwarf_Die *die);
// The entry's name with its namespaces and classes; NULL if it has no name.
const char *dwarf_index_qualified_name(struct dwarf_index *index, Dwarf_Die *die);

// Definitions by qualified name. Seeking one that is not there reads every unit.
bool dwarf_index_find_type(struct dwarf_index *index, const char *name, Dwarf_Die *die);
bool dwarf_index_find_global(struct dwarf_index *index, const char *name, Dwarf_Die *die);
