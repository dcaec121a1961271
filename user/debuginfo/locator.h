// Says where in the source an address of code is.
#pragma once

#include "elf/object.h"
#include "types/prototype.h"

struct code_place {
    const char *function; // NULL if unknown
    struct source_position position;
};

struct locator;

struct locator *locator_create(struct object *object);
void locator_destroy(struct locator *locator);

// The functions that are inlined at the address, innermost first, and last the one that holds it,
// which is always there. The answer lives as long as the locator. The language's runtime gets only
// names, as its DWARF is slow to load and its lines tell little.
const struct code_place *locator_places(struct locator *locator, uint64_t address, size_t *count);
