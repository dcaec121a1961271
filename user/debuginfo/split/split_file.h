// A file of split DWARF: a .dwo file, an object file built with -gsplit-dwarf=single, or a .dwp
// package (GNU's or DWARF 5's). Each of its units is opened as a libdw handle of its own.
#pragma once

#include "base/notice.h"
#include "elf/dwarf_handle.h"
#include "elf/elf_file.h"

struct split_file;

// What a split unit takes from the linked program.
struct skeleton {
    uint64_t id;
    uint64_t base_address;
    struct slice addresses; // .debug_addr, from the unit's first entry on
    struct slice ranges;    // the same for .debug_ranges, which only DWARF 4 uses
};

// Takes over `fd`, also on failure. A package is read piece by piece, and so stays open; any other
// file is read at once and closed. `notices` hears of damage that is found later, in a type unit.
MUST_USE struct error *split_file_open(int fd, const char *path, const struct notices *notices,
                                       struct split_file **file);
void split_file_destroy(struct split_file *file);
DEFINE_GUARD(struct split_file *, split_file_destroy)

// These two leave type units out.
size_t split_file_unit_count(const struct split_file *file);
bool split_file_has_unit(const struct split_file *file, uint64_t id);
// Opens the unit with the skeleton's id, which the file must have, and checks it for damage.
MUST_USE struct error *split_file_open_unit(struct split_file *file,
                                            const struct skeleton *skeleton, Dwarf_Die *root);

// The type with that signature, from the split file that `from` is a unit of. False if there is
// none, if its unit is damaged, or if `from` is not a split unit.
bool split_file_find_type(Dwarf *from, uint64_t signature, Dwarf_Die *type);
// Calls `visit` with the first entry of each of the file's type units.
void split_file_visit_type_units(struct split_file *file,
                                 void (*visit)(void *context, Dwarf_Die *root), void *context);
