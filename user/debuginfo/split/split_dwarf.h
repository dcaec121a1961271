// Finds the split units of a file that was built with -gsplit-dwarf, in which each unit is only a
// skeleton that names the .dwo file with its contents.
#pragma once

#include "base/map.h"
#include "debuginfo/split/split_file.h"
#include "elf/object.h"

// All zeros but `object` is a valid start.
struct split_dwarf {
    struct object *object;
    bool quiet; // it says nothing of what it can't find

    VEC(struct candidate *) all; // every file that was there to be tried
    struct text_map by_path;
    VEC(struct split_file *) used; // those that gave a unit
    bool said_missing, said_unusable;
};

void split_dwarf_deinit(struct split_dwarf *split);

// The first entry of the skeleton's split unit, which is taken only if its id is the skeleton's.
// The first time that there is none, a notice says what was sought and where. Ask only once for
// each skeleton.
bool split_dwarf_open(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *root);
