// The files that stacks lead through. Each is opened once, whichever processes have it, and what is
// worked out about an address in it is kept.
#pragma once

#include "debuginfo/locator.h"
#include "target/unwind/code_map.h"
#include "target/unwind/step.h"

struct module;
struct modules;

// One instruction of a module.
struct code_point {
    struct module *module;
    uint64_t address; // in the file's terms
    struct unwind_rule rule;
    const struct code_place *places; // NULL until they are asked for
    size_t place_count;
};

// `search` is copied. Names are put in the pool, which outlives the result.
struct modules *modules_create(const struct debug_search *search, struct text_map *names);
void modules_destroy(struct modules *modules);

// For an address in that range of the process. NULL if it is of no file, or of one that can't be
// read. The point stays valid until `modules_tidy`.
struct code_point *modules_point(struct modules *modules, pid_t pid, const struct code_range *range,
                                 uint64_t address);
// Sets `places`, as locator_places() gives them. The first time in a file, this may take seconds.
void modules_name_point(struct modules *modules, struct code_point *point);
struct object *code_point_object(const struct code_point *point);

// Gives back memory, and closes the files that were used longest ago if there are too many.
void modules_tidy(struct modules *modules);
