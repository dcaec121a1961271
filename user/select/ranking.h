// Orders chosen functions by how much their calls are likely to tell, for a program that has room
// for only some. It needs no types, and decodes no code.
#pragma once

#include "select/selection.h"

// A lower rank is better, and ranks compare across files. Only a function that is named exactly has
// this one. Next comes whose code it is (`enum origin`), and within that, outer and rarely called
// functions come before small helpers.
enum {
    RANK_NAMED = 0
};

// What is worked out once for a file, when a choice in it first needs it. All zeros is ready.
struct ranking {
    uint16_t *scores; // for each of `object_functions`; higher is better
    uint8_t *origins; // likewise
};

void ranking_deinit(struct ranking *ranking);
// Sets the rank of each choice, and sorts them, the best first. A function, its clones and its
// .part get the same rank, and the part comes last.
void ranking_apply(struct ranking *ranking, bool is_program, struct file_selection *file);
