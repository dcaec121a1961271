// Which of a file's functions refer to which. Its bytes are searched and none is decoded, so the
// answer is quick and a little wrong: good for ranking, and for nothing that must be safe.
#pragma once

#include "elf/object.h"

// Functions go by their index in `object_functions`.
struct call_graph {
    const struct function *functions;
    size_t count;
    // The functions that function `i` calls, jumps to or takes the address of, once for each place
    // that does, are `callees.items[first[i]]` up to `first[i + 1]`.
    VEC(uint32_t) callees;
    uint32_t *first;
    uint32_t *call_sites; // for each function, how often it is among the callees
};

// Only the calls from those functions are sought for which `searched` is true.
void call_graph_init(struct object *object, const bool *searched, struct call_graph *graph);
void call_graph_deinit(struct call_graph *graph);
