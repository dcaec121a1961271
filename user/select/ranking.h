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

// Whether it is the rank of code that was fetched, vendored or installed.
bool rank_is_of_dependency(uint64_t rank);
// Sets the rank of each choice, and sorts them, the best first. A function, its clones and its
// .part get the same rank, and the part comes last. `room` is about how many will be taken, or 0
// for all: less work is spent on those that have no chance.
void ranking_apply(struct file_selection *file, size_t room);
